// Package oauth signs MCP clients in: through an authorization server of its own, whose consent page
// takes a code from the owner's terminal, or by the access tokens of an outside issuer.
//
// Strangers can store nothing here. A client's id holds its registration, and a row is first written when the owner consents.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"porta/internal/config"
	"porta/internal/discovery"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

// Purpose is what the consent page says that a client will be able to do.
type Purpose string

// The purposes.
const (
	Tasks Purpose = "tasks" // Hand tasks to the owner's worker.
	Tools Purpose = "tools" // Call the gateway's tools.
)

// Options describe the MCP server that clients sign in to.
type Options struct {
	DB *store.DB
	// URL is the server's public origin. Its MCP endpoint is URL/mcp.
	URL string
	// Scope is the one scope that there is.
	Scope   string
	Purpose Purpose
	OAuth   config.OAuth
}

// Server signs in the clients of one MCP server. It is safe for many goroutines, and for many processes on one database.
type Server struct {
	Options
	resource  string
	outside   *discovery.Issuer // Nil for the built-in authorization server.
	documents *http.Client
	strangers httpguard.Buckets

	refreshWindow time.Duration
}

// New returns a Server. It opens no connection.
func New(options Options) *Server {
	options.URL = strings.TrimSuffix(options.URL, "/")
	s := &Server{Options: options, resource: options.URL + mcpPath, documents: documentClient(), refreshWindow: refreshWindow}
	if options.OAuth.Outside() {
		s.outside = discovery.New(options.OAuth.Issuer.String())
	}
	return s
}

const (
	mcpPath       = "/mcp"
	resourcePath  = "/.well-known/oauth-protected-resource"
	issuerPath    = "/.well-known/oauth-authorization-server"
	authorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token" //nolint:gosec // A path, and no credential.
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"

	maxBody = 16 << 10
)

type endpoint func(*Server, http.ResponseWriter, *http.Request) error

// Mount adds the routes of whichever Server current returns. While that is nil, there are none.
// The consent page also needs ui.Mount.
func Mount(guard *httpguard.Guard, current func() *Server) {
	only := func(applies func(*Server) bool, serve endpoint) func(http.ResponseWriter, *http.Request) error {
		return func(w http.ResponseWriter, r *http.Request) error {
			if s := current(); s != nil && applies(s) {
				return serve(s, w, r)
			}
			return httpguard.Refuse(http.StatusNotFound, "there is no such route")
		}
	}
	always, builtIn := func(*Server) bool { return true }, func(s *Server) bool { return s.outside == nil }
	guard.Handle("GET "+resourcePath, 0, only(always, (*Server).describeResource))
	guard.Handle("GET "+resourcePath+mcpPath, 0, only(always, (*Server).describeResource))
	guard.Handle("GET "+issuerPath, 0, only(builtIn, (*Server).describeIssuer))
	guard.Handle("POST "+registerPath, maxBody, only(builtIn, tellingRefusals((*Server).register)))
	guard.Handle("POST "+tokenPath, maxBody, only(builtIn, tellingRefusals((*Server).exchange)))
	guard.Handle("POST "+revokePath, maxBody, only(builtIn, tellingRefusals((*Server).revoke)))
	ui.Handle(guard, "GET "+authorizePath, 0, only(builtIn, paced(guard, (*Server).authorize)))
	ui.Handle(guard, "POST "+authorizePath, maxBody, only(builtIn, paced(guard, (*Server).authorize)))
}

// How often one address may load the consent page, which can fetch a document, or guess at its code.
const (
	visitsPerSecond = 2
	visitBurst      = 100
)

func paced(guard *httpguard.Guard, serve endpoint) endpoint {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		rate := config.Rate{Count: visitsPerSecond, Per: config.Span(time.Second)}
		if wait := s.strangers.Take(guard.Client(r).String(), rate, visitBurst); wait > 0 {
			return httpguard.TooSoon(wait, "too many attempts to sign in have come from this address")
		}
		return serve(s, w, r)
	}
}

// Principal is who has signed in.
type Principal struct {
	// ID stays the same when tokens are refreshed.
	ID token.Hash
	// Name is the sign-in's in porta token list, or the subject of an outside issuer.
	Name string
}

// Authenticate returns whose access token a request bears. Its error is for an httpguard.Guard
// to tell; if the token is at fault, w has been given the challenge that leads a client to sign in.
func (s *Server) Authenticate(w http.ResponseWriter, r *http.Request) (Principal, error) {
	who, err := s.Identify(r)
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return who, err
	}
	challenge := fmt.Sprintf(`Bearer resource_metadata="%s", scope="%s"`, s.URL+resourcePath+mcpPath, s.Scope)
	if httpguard.Bearer(r) != "" {
		challenge += `, error="` + refused.Code + `"`
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return who, httpguard.Refuse(refused.status, "%s", refused.Description)
}

// Identify is Authenticate with no reply to make, as for a stream that has begun.
func (s *Server) Identify(r *http.Request) (Principal, error) {
	if s.outside != nil {
		return s.outsider(r.Context(), httpguard.Bearer(r))
	}
	grant, err := s.grantOf(r.Context(), token.Access, httpguard.Bearer(r))
	if errors.Is(err, store.ErrNotFound) {
		err = invalidToken("the bearer token is missing, revoked or expired, or is not an access token of this server's")
	}
	return Principal{grant.ID, grant.Name}, err
}

// grantOf returns store.ErrNotFound unless text is a live credential, in that role, for this resource.
func (s *Server) grantOf(ctx context.Context, role token.Role, text string) (store.Grant, error) {
	if claimed, hash := token.Parse(text); claimed == role {
		if grant, err := s.DB.GrantOf(ctx, hash); err != nil || grant.Resource == s.resource {
			return grant, err
		}
	}
	return store.Grant{}, store.ErrNotFound
}
