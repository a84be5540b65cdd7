package egress

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// A Client sends requests that porta itself makes to one API. The API's rules
// do not apply to them: those are for requests that an agent writes.
type Client struct {
	network        *Network
	service        *service
	pooled, unique transport
}

// NewClient returns a client for an API, which goes through upstream as in a Config.
func NewClient(api API, upstream func(*http.Request) (*url.URL, error)) (*Client, error) {
	n, err := New(Config{APIs: []API{api}, Upstream: upstream})
	if err != nil {
		return nil, err
	}
	return &Client{n, n.services[0], n.newTransport(), n.oneShot()}, nil
}

// Prepare fails if the API's credential cannot be had.
func (c *Client) Prepare(ctx context.Context) (err error) {
	if c.service.Credential != nil {
		_, err = c.service.Credential.Secret(ctx)
	}
	return err
}

// NewWrite returns a request for an escaped path below the API's URL.
func (c *Client) NewWrite(method, path string) Write {
	s := c.service
	return Write{
		API: s.Name, Method: method, Origin: s.origin.url().String(), Path: strings.TrimSuffix(s.base.String(), "/") + path,
		Header: http.Header{}, Carriers: []Carrier{s.ownCarrier()},
	}
}

// Send is Held's: the request goes once, on a connection of its own.
func (c *Client) Send(ctx context.Context, w Write) (Reply, error) {
	return c.network.send(ctx, c.unique, c.service, w)
}

// Read is Send for a request that changes nothing, and so may use a connection that has been idle.
func (c *Client) Read(ctx context.Context, w Write) (Reply, error) {
	return c.network.send(ctx, c.pooled, c.service, w)
}
