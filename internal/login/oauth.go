package login

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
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

// claims are the parts of an OpenAI token that are no secret and that Codex reads.
type claims struct {
	Expires int64 `json:"exp,omitempty"`
	Auth    struct {
		Account string `json:"chatgpt_account_id,omitempty"`
		Plan    string `json:"chatgpt_plan_type,omitempty"`
	} `json:"https://api.openai.com/auth"`
}

// claimsOf reads a JWT without verifying it. Any other token has no claims.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}

func (c claims) expires() time.Time {
	if c.Expires == 0 {
		return time.Time{}
	}
	return time.Unix(c.Expires, 0)
}

// unsigned returns a JWT that says c and proves nothing.
func (c claims) unsigned() (string, error) {
	payload, err := json.Marshal(c)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".unsigned", err
}

// patch returns the JSON object document with the members of changes put in,
// object into object. Members that changes does not name stay as they are.
func patch(document, changes []byte) ([]byte, error) {
	var members, changed map[string]json.RawMessage
	if !bytes.HasPrefix(changes, []byte("{")) {
		return changes, nil
	}
	if err := json.Unmarshal(document, &members); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(changes, &changed); err != nil {
		return nil, err
	}
	for name, change := range changed {
		member, err := patch(members[name], change)
		if err != nil {
			return nil, err
		}
		members[name] = member
	}
	return json.MarshalIndent(members, "", "  ")
}
