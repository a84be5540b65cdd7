package oauth

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"porta/internal/egress"
)

const documentTimeout = 5 * time.Second

// documentClient goes where strangers say, so only to public addresses, and neither through a proxy nor after a redirect.
func documentClient() *http.Client {
	return &http.Client{
		Timeout:       documentTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{DialContext: egress.PublicDialer().DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody},
	}
}

// fetchDocument returns the client whose id is the address of its metadata document.
func (s *Server) fetchDocument(ctx context.Context, id string) (client, error) {
	// One answer for every failure, so that a stranger learns nothing of the network behind this server.
	unusable := refuse("invalid_client", "the client's metadata document is not at a public address, or does not describe a client that needs no secret")
	if u := parseRedirect(id); u == nil || u.Path == "" || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return client{}, unusable
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return client{}, unusable
	}
	request.Header.Set("Accept", "application/json")
	reply, err := s.documents.Do(request) //nolint:gosec // Its dialer refuses what is not public.
	if err != nil {
		return client{}, unusable
	}
	defer reply.Body.Close()
	var document struct {
		clientMetadata
		ID          string   `json:"client_id"`
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	if reply.StatusCode != http.StatusOK || jsonv2.UnmarshalRead(http.MaxBytesReader(nil, reply.Body, maxBody), &document) != nil || document.ID != id ||
		document.AuthMethod != "" && !slices.Contains(append(document.AuthMethods, document.AuthMethod), noSecret) {
		return client{}, unusable
	}
	return client{Name: document.Name, Redirects: document.Redirects, document: id}, nil
}
