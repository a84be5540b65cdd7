package relayed

import (
	"net/http"

	"porta/test/connector"
)

// ConsentCode returns a code that passes the consent page once.
func (r *Relay) ConsentCode() string {
	r.Helper()
	return r.Porta("consent").OK().Line()
}

// SignIn takes a new client through the whole of OAuth.
func (r *Relay) SignIn() *Client {
	r.Helper()
	return &Client{TB: r, URL: r.URL, Token: connector.SignIn(r, r.URL, r.ConsentCode()).Access, HTTP: &http.Client{Transport: new(http.Transport)}}
}
