package oauth

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"porta/internal/config"
)

func TestAnOutsideIssuer(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	_, forgersKey, _ := ed25519.GenerateKey(nil)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "k", Algorithm: oidc.EdDSA}}, Algorithms: []string{oidc.EdDSA}}
	var up atomic.Bool
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			provider.ServeHTTP(w, r)
		}
	}))
	defer issuer.Close()
	provider.SetIssuer(issuer.URL)
	settings := config.OAuth{Subjects: []string{"owner"}}
	if err := settings.Issuer.UnmarshalText([]byte(issuer.URL)); err != nil {
		t.Fatal(err)
	}
	builtIn := newSite(t)
	s := serve(t, builtIn.DB, settings)

	type claims = map[string]any
	sign := func(key ed25519.PrivateKey, changes claims) string {
		all := claims{"iss": issuer.URL, "sub": "owner", "aud": s.URL + "/mcp", "scope": "openid tasks", "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, changes)
		encoded, _ := json.Marshal(all)
		return oidctest.SignIDToken(key, "k", oidc.EdDSA, string(encoded))
	}
	good := sign(key, nil)
	s.wantBearer(good, http.StatusInternalServerError) // Not 401, at which a client would throw its tokens away.
	up.Store(true)
	s.wantBearer(good, http.StatusOK)
	s.wantBearer(sign(key, claims{"scope": nil, "scp": []string{"tasks"}, "aud": []string{"other", s.URL + "/mcp"}}), http.StatusOK)
	s.wantBearer(sign(key, claims{"scope": nil}), http.StatusForbidden)
	for _, bad := range []string{
		sign(forgersKey, nil),
		base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + ".",
		sign(key, claims{"sub": "stranger"}),
		sign(key, claims{"aud": "https://other.example/mcp"}),
		sign(key, claims{"iss": "https://other.example"}),
		sign(key, claims{"exp": time.Now().Add(-time.Minute).Unix()}),
		sign(key, claims{"exp": nil}),
		builtIn.client("none").SignIn(builtIn.code()).Access,
	} {
		s.wantBearer(bad, http.StatusUnauthorized)
	}
	builtIn.wantBearer(sign(key, claims{"aud": builtIn.URL + "/mcp"}), http.StatusUnauthorized)

	settings.Audience = "api://porta"
	renamed := serve(t, s.DB, settings)
	renamed.wantBearer(sign(key, claims{"aud": "api://porta"}), http.StatusOK)
	renamed.wantBearer(sign(key, claims{"aud": renamed.URL + "/mcp"}), http.StatusUnauthorized)

	if described := s.get(s.URL + resourcePath).Body; !strings.Contains(described, `"authorization_servers":["`+issuer.URL+`"]`) {
		t.Errorf("the resource is described as %s", described)
	}
	for _, path := range []string{issuerPath, authorizePath} {
		if got, control := s.get(s.URL+path).Status, s.get(builtIn.URL+path).Status; got != http.StatusNotFound || control == http.StatusNotFound {
			t.Errorf("%s: got %d, and %d with the built-in server", path, got, control)
		}
	}
}
