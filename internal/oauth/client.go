package oauth

import (
	"context"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"porta/internal/token"
)

// A client is what an application says of itself, by registering or in a document.
type client struct {
	Name      string   `json:"n,omitempty"`
	Redirects []string `json:"r"`
	// Secret is the hash of its secret, if it has one.
	Secret []byte `json:"s,omitempty"`
	// Nonce tells apart those that registered alike.
	Nonce string `json:"i"`

	document string // The address of its document, if it has one.
}

func isDocument(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func unknownClient() *refusal {
	return &refusal{"invalid_client", "the client is unknown, or its secret is wrong", http.StatusUnauthorized}
}

func (s *Server) findClient(ctx context.Context, id string) (client, error) {
	if isDocument(id) {
		return s.fetchDocument(ctx, id)
	}
	return s.registered(ctx, id)
}

// authenticateClient returns the id of the client that sent a form. One that is known by its document has no secret.
func (s *Server) authenticateClient(r *http.Request) (id string, err error) {
	id, secret := r.Form.Get("client_id"), r.Form.Get("client_secret")
	if user, password, basic := r.BasicAuth(); basic {
		if user, _ = url.QueryUnescape(user); secret != "" || id != "" && id != user { // What cannot be unescaped names no client.
			return "", refuse("invalid_request", "the client is named in two ways")
		}
		id, secret = user, password
	}
	var c client
	if !isDocument(id) {
		if c, err = s.registered(r.Context(), id); err != nil {
			return "", err
		}
	}
	if _, hash := token.Parse(secret); (c.Secret != nil || secret != "") && subtle.ConstantTimeCompare(c.Secret, hash[:]) != 1 {
		return "", unknownClient()
	}
	return id, nil
}

const maxRedirect = 512

// parseRedirect returns nil unless text is an address to which a code may be sent, and whose host can be shown without deceiving.
func parseRedirect(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxRedirect || u.User != nil || u.Hostname() == "" || !isPlain(text+u.Host) || strings.ContainsAny(text, `#\`) {
		return nil
	}
	if u.Scheme == "https" || u.Scheme == "http" && isLoopback(u) {
		return u
	}
	return nil
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isLoopback(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname()) // The zero address is not loopback.
	return u.Hostname() == "localhost" || ip.IsLoopback()
}

// redirect returns the address, if it is one of the client's to the letter. On loopback any port will do (RFC 8252).
func (c client) redirect(text string) *url.URL {
	asked := parseRedirect(text)
	if asked == nil || !slices.ContainsFunc(c.Redirects, func(listed string) bool {
		u := parseRedirect(listed)
		if u == nil || !isLoopback(u) || u.Hostname() != asked.Hostname() {
			return listed == text
		}
		u.Host = asked.Host
		return u.String() == text
	}) {
		return nil
	}
	return asked
}
