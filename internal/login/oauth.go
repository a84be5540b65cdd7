package login

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

type refreshRequest struct {
	Grant  string `json:"grant_type"`
	Token  string `json:"refresh_token"`
	Client string `json:"client_id"`
	Scope  string `json:"scope,omitempty"`
}

// A grant is a sign-in server's answer to a refresh. Only Access is always there.
type grant struct {
	Access    string  `json:"access_token"`
	Refresh   string  `json:"refresh_token"`
	ID        string  `json:"id_token"`
	ExpiresIn float64 `json:"expires_in"`

	received time.Time
}

func (g grant) expires() time.Time {
	if g.ExpiresIn == 0 {
		return claimsOf(g.Access).expires()
	}
	return g.received.Add(time.Duration(g.ExpiresIn) * time.Second)
}

// exchange spends a refresh token. Its errors repeat nothing of the reply, since the agent reads them.
func exchange(ctx context.Context, endpoint string, r refreshRequest) (grant, error) {
	r.Grant = "refresh_token"
	body, err := json.Marshal(r)
	if err != nil {
		return grant{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return grant{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultTransport.RoundTrip(request) // The owner's proxy, and no redirect.
	if err != nil {
		return grant{}, fmt.Errorf("cannot reach %s: %w", request.URL.Host, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return grant{}, fmt.Errorf("%s answered %d", request.URL.Host, reply.StatusCode)
	}
	g := grant{received: time.Now()}
	if err := json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&g); err != nil || g.Access == "" {
		return grant{}, fmt.Errorf("%s answered with no token", request.URL.Host)
	}
	return g, nil
}
