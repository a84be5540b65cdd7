package model

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Key is the API key that both of the played vendors accept.
const Key = "sk-the-owners-real-key-7f3a9c51e2d84b60"

const (
	codexClient  = "app_EMoamEEZ73f0CkXaXp7hrann"
	claudeClient = "9d1c250a-e61b-44d9-88ed-5944d1962f5e"
	account      = "5b1f0c7e-0000-4000-8000-3d2a6e9f4c11"
)

// Vendors plays OpenAI's and Anthropic's hosts: the model behind Key or a live
// access token, and sign-in servers whose refresh tokens work once.
type Vendors struct {
	*Internet

	mu        sync.Mutex
	access    map[string]time.Time // when each expires
	refresh   map[string]string    // the client that may spend each
	issued    []string
	refreshes int
}

// NewVendors puts m behind the vendors' own addresses.
func NewVendors(tb testing.TB, m *Model) *Vendors {
	v := &Vendors{Internet: NewInternet(tb), access: map[string]time.Time{}, refresh: map[string]string{}}
	v.Hosts.Handle("api.openai.com/v1/responses", v.signedIn(m))
	v.Hosts.Handle("api.anthropic.com/v1/messages", v.signedIn(m))
	v.Hosts.Handle("chatgpt.com/backend-api/codex/responses", v.signedIn(m))
	v.Hosts.Handle("chatgpt.com/backend-api/wham/accounts/check", v.signedIn(http.HandlerFunc(listAccounts)))
	v.Hosts.Handle("POST auth.openai.com/oauth/token", v.tokenEndpoint(codexClient))
	v.Hosts.Handle("POST platform.claude.com/v1/oauth/token", v.tokenEndpoint(claudeClient))
	return v
}

// SignIn leaves in home what the agent's own login would, with an access token
// that lasts for ttl, and returns the file's path.
func (v *Vendors) SignIn(tb testing.TB, agent Agent, home string, ttl time.Duration) string {
	tb.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	var path string
	var login object
	if agent.Name == "codex" {
		tokens := v.grant(codexClient, ttl)
		tokens["account_id"] = account
		path = filepath.Join(home, ".codex", "auth.json")
		login = object{"auth_mode": "chatgpt", "OPENAI_API_KEY": nil, "last_refresh": time.Now().Format(time.RFC3339), "tokens": tokens}
	} else {
		tokens := v.grant(claudeClient, ttl)
		path = filepath.Join(home, ".claude", ".credentials.json")
		login = object{"claudeAiOauth": object{
			"accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"], "expiresAt": time.Now().Add(ttl).UnixMilli(),
			"scopes": []string{"user:inference", "user:profile"}, "subscriptionType": "max",
		}}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(encode(login)), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// ExpireAccess ends every access token early, so that its next use gets a 401.
func (v *Vendors) ExpireAccess() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.access)
}

// SignOut ends every token, as signing out everywhere does.
func (v *Vendors) SignOut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.access)
	clear(v.refresh)
}

// Tokens returns every token ever issued.
func (v *Vendors) Tokens() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.issued)
}

// Refreshes counts the refresh tokens that were presented, good or not.
func (v *Vendors) Refreshes() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.refreshes
}

// grant issues a set of tokens. The caller holds v.mu.
func (v *Vendors) grant(client string, ttl time.Duration) object {
	expires := time.Now().Add(ttl)
	access, refresh := "sk-ant-oat01-"+rand.Text(), "rt-"+rand.Text()
	tokens := object{"refresh_token": refresh}
	if client == codexClient {
		id := jwt(expires)
		access, tokens["id_token"] = jwt(expires), id
		v.issued = append(v.issued, id)
	}
	tokens["access_token"] = access
	v.access[access], v.refresh[refresh] = expires, client
	v.issued = append(v.issued, access, refresh)
	return tokens
}

func jwt(expires time.Time) string {
	part := func(v object) string { return base64.RawURLEncoding.EncodeToString([]byte(encode(v))) }
	return part(object{"alg": "RS256"}) + "." + part(object{
		"exp": expires.Unix(), "email": "owner@example.com",
		"https://api.openai.com/auth": object{"chatgpt_account_id": account, "chatgpt_plan_type": "plus"},
	}) + "." + rand.Text()
}

func (v *Vendors) signedIn(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v.mu.Lock()
		live := time.Now().Before(v.access[credential(r)])
		v.mu.Unlock()
		if !live && credential(r) != Key {
			writeJSON(w, http.StatusUnauthorized, object{"type": "error", "error": object{"type": "authentication_error", "message": "bad credential"}})
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (v *Vendors) tokenEndpoint(client string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var form struct {
			Grant  string `json:"grant_type"`
			Token  string `json:"refresh_token"`
			Client string `json:"client_id"`
		}
		err := json.NewDecoder(r.Body).Decode(&form)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.refreshes++
		if err != nil || form.Grant != "refresh_token" || form.Client != client || v.refresh[form.Token] != client {
			writeJSON(w, http.StatusBadRequest, object{"error": "invalid_grant"})
			return
		}
		delete(v.refresh, form.Token)
		tokens := v.grant(client, time.Hour)
		tokens["expires_in"] = time.Hour.Seconds()
		if client == claudeClient {
			tokens["scope"] = "user:inference user:profile"
		}
		writeJSON(w, http.StatusOK, tokens)
	}
}

func listAccounts(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"accounts": []object{
		{"id": account, "workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT"},
	}})
}
