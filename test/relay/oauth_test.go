package relay

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"porta/internal/task"
	"porta/test/browser"
	"porta/test/connector"
	"porta/test/issuer"
	"porta/test/relayed"
	"porta/test/rig"
)

// oauthExample returns the block of docs/reference/mcp.md that holds a text.
func oauthExample(w *rig.World, holding string) string {
	w.Helper()
	for i, block := range strings.Split(w.Read(filepath.Join(rig.Repository(), "docs/reference/mcp.md")), "```") {
		if _, body, _ := strings.Cut(block, "\n"); i%2 == 1 && strings.Contains(body, holding) {
			return body
		}
	}
	w.Fatalf("no example holds %q", holding)
	return ""
}

func postBearing(w *rig.World, address, bearer, body string) connector.Reply {
	w.Helper()
	return connector.Send(w, http.MethodPost, address, body, "Authorization", "Bearer "+bearer,
		"Content-Type", "application/json", "Accept", "application/json, text/event-stream")
}

func initialize(w *rig.World, base, bearer string) connector.Reply {
	w.Helper()
	return postBearing(w, base+"/mcp", bearer, `{"jsonrpc":"2.0","id":1,"method":"initialize",
		"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"0"}}}`)
}

func revokeConnectors(w *rig.World) {
	w.Helper()
	for _, listed := range rig.Decode[[]struct{ Name, Role string }](w.Porta("token", "list", "--json").OK()) {
		if listed.Role == "connector" {
			w.Porta("token", "revoke", listed.Name).OK()
		}
	}
}

func TestEachCredentialHasOnePlace(t *testing.T) {
	w := rig.New(t)
	r := relayed.Start(w, "")
	c := connector.Register(t, r.URL, "client_secret_post")
	tokens, spare := c.SignIn(r.ConsentCode()), c.SignIn(r.ConsentCode())
	credentials := map[string]string{
		"worker": r.WorkerToken, "secret": c.Secret, "access": tokens.Access, "refresh": tokens.Refresh, "consent": r.ConsentCode(),
		"code": connector.Consent(t, c.Authorization(), r.ConsentCode()).Get("code"),
		"app":  w.Porta("token", "create", "--role", "app", "app").OK().Line(),
	}
	for place, accepts := range map[string]func(string) bool{
		"worker": func(text string) bool {
			status := postBearing(w, r.URL+task.StatusPath, text, "{}").Status
			return status != http.StatusUnauthorized && status != http.StatusForbidden
		},
		"access": func(text string) bool { return initialize(w, r.URL, text).Status != http.StatusUnauthorized },
		"secret": func(text string) bool {
			return c.Refresh(spare.Refresh, "client_secret", text).Error != "invalid_client"
		},
		"refresh": func(text string) bool { return c.Refresh(text).Error != "invalid_grant" },
		"code":    func(text string) bool { return c.Exchange(text).Error != "invalid_grant" },
		"consent": func(text string) bool {
			return connector.PostForm(t, c.Authorization(), url.Values{"code": {text}}).Status != http.StatusForbidden
		},
	} {
		for kind, text := range credentials {
			if renamed := strings.Replace(text, "_"+strings.Replace(kind, "secret", "client", 1)+"_", "_"+place+"_", 1); kind != place && accepts(renamed) {
				t.Errorf("the %s credential, renamed, passes for the %s one", kind, place)
			}
			if accepts(text) != (kind == place) {
				t.Errorf("the %s credential in the place of the %s one: accepted is %v", kind, place, kind != place)
			}
		}
	}

	r.Stop()
	texts := []string{r.AccessLog(), r.Messages(), w.Porta("log", "--json").OK().Stdout}
	files, _ := filepath.Glob(filepath.Join(w.State(), "*.db*"))
	for _, file := range files {
		texts = append(texts, w.Read(file))
	}
	kept := strings.Join(texts, "")
	if !strings.Contains(kept, c.ID) {
		t.Errorf("the control: %v do not hold the client's id", files)
	}
	for kind, text := range credentials {
		if random := text[strings.LastIndex(text, "_")+1:]; strings.Contains(kept, random) || strings.Contains(kept, strings.ReplaceAll(random, "-", "")) {
			t.Errorf("the %s credential is kept as it is", kind)
		}
	}
}

func TestASignInOutlivesARestartAndEndsWhenRevoked(t *testing.T) {
	w := rig.New(t)
	r := relayed.Start(w, "")
	w.Use("curl")
	w.OnPath(filepath.Dir(rig.Binary()))
	c := connector.Register(t, r.URL, "none")
	w.Env = append(w.Env, "AUTHORIZATION_URL="+c.Authorization())
	callback, err := url.Parse(w.Shell(oauthExample(w, "curl")).OK().Line())
	w.Must(err)
	first := c.Exchange(callback.Query().Get("code"))

	r.Kill()
	r.Restart()
	http.DefaultClient.CloseIdleConnections()
	second := c.Refresh(first.Refresh)
	if status := initialize(w, r.URL, second.Access).Status; status != http.StatusOK {
		t.Fatalf("after a restart: %d, with %+v", status, second)
	}
	revokeConnectors(w)
	if status, third := initialize(w, r.URL, second.Access).Status, c.Refresh(second.Refresh); status != http.StatusUnauthorized || third.Error != "invalid_grant" {
		t.Errorf("after the revocation: %d, and %+v", status, third)
	}

	stolen := c.SignIn(w.Porta("consent", "--for", "8h").OK().Says("8h").Line())
	c.Refresh(stolen.Refresh)
	c.Refresh(stolen.Refresh)
	w.Porta("log").OK().Says("token.created", "token.revoked", "a refresh token was used twice")
	w.Porta("consent", "--for", "25h").Exits(2)
}

func TestTheConsentPage(t *testing.T) {
	w := rig.New(t)
	r := relayed.Start(w, "")
	answers := make(chan url.Values, 1)
	app := httptest.NewServer(http.HandlerFunc(func(page http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/callback" {
			answers <- request.URL.Query()
		}
		fmt.Fprint(page, "back at the app")
	}))
	defer app.Close()
	answer := func() url.Values {
		select {
		case query := <-answers:
			return query
		case <-time.After(time.Minute):
			t.Fatal("the app heard nothing")
			return nil
		}
	}
	back := app.URL + "/callback"
	c := connector.RegisterAs(t, r.URL, `{"client_name":"<b>Chat</b>\u202e","token_endpoint_auth_method":"none",
		"redirect_uris":["`+connector.Callback+`","`+back+`"]}`)

	b := browser.New(w, r.URL)
	b.Go(c.Authorization()).Says("Let chat.example in?", `<b>Chat</b>\u202e`, "porta consent", r.URL+"/mcp").Check("consent")
	b.Go(c.Authorization("code_challenge", "")).Says("This app cannot sign in", "Return to chat.example").Check("consent-refused")
	b.Go(c.Authorization("redirect_uri", back)).Fill("[name=code]", "AAAA-AAAA-AAAA").Follow("button.primary").Says("wrong, used or expired").Check("consent-wrong")
	b.Fill("[name=code]", strings.ToLower(r.ConsentCode())).Follow("button.primary").Says("back at the app")
	if tokens := c.Exchange(answer().Get("code"), "redirect_uri", back); initialize(w, r.URL, tokens.Access).Status != http.StatusOK {
		t.Errorf("the page gave %+v", tokens)
	}

	b.Go(c.Authorization("redirect_uri", back)).Follow("footer a").Says("Dar acesso a um programa deste aparelho?").Check("consent-pt")
	b.Follow("[name=deny]")
	if denied := answer(); denied.Get("error") != "access_denied" || denied.Get("iss") != r.URL || denied.Has("code") {
		t.Errorf("a denial gave %v", denied)
	}
	b.Go(c.Authorization("redirect_uri", back, "resource", "https://other.example/mcp"))
	if refused := answer(); refused.Get("error") != "invalid_target" || refused.Get("iss") != r.URL || refused.Get("state") != "the state" {
		t.Errorf("another resource gave %v", refused)
	}
}

func accessTokenOf(provider *issuer.Issuer, subject, audience, scope string) string {
	return provider.Mint("at+jwt", issuer.Claims{"iss": provider.URL, "sub": subject, "aud": audience, "scope": scope, "exp": time.Now().Add(time.Hour).Unix()})
}

func TestTheRelayWithAnOutsideIssuer(t *testing.T) {
	w := rig.New(t)
	provider := issuer.Start(w, map[string]issuer.Claims{})
	r := relayed.Start(w, strings.Replace(oauthExample(w, "[relay.oauth]"), "https://id.example.com", provider.URL, 1))
	for bearer, want := range map[string]int{
		accessTokenOf(provider, "owner", "api://porta", "bridge:access"):    http.StatusOK,
		accessTokenOf(provider, "stranger", "api://porta", "bridge:access"): http.StatusUnauthorized,
		accessTokenOf(provider, "owner", "api://other", "bridge:access"):    http.StatusUnauthorized,
		r.WorkerToken: http.StatusUnauthorized,
	} {
		if status := initialize(w, r.URL, bearer).Status; status != want {
			t.Errorf("%s: got %d, want %d", bearer, status, want)
		}
	}
}

func TestFaultsInTheOAuthTables(t *testing.T) {
	w := rig.New(t)
	for toml, want := range map[string]string{
		"[relay.oauth]\nissuer = 'https://id.example.com'":                      "nobody is named",
		"[relay.oauth]\nissuer = 'http://id.example.com'\nsubjects = ['owner']": "in the clear",
		"[relay.oauth]\nsubjects = ['owner']":                                   "are for an outside issuer",
		"[serve.oauth]":                                                         "profile is missing",
		"[serve.oauth]\nprofile = 'desktop'":                                    "there is no [profiles.desktop]",
	} {
		w.Write("porta.toml", toml+"\n")
		w.Porta("check").Exits(2).Says(want)
	}
	w.Write("porta.toml", oauthExample(w, "[relay.oauth]")+oauthExample(w, "[serve.oauth]"))
	w.Porta("trust", "--yes").OK().Says("believes the access tokens of https://id.example.com", "the subject owner", "the profile desktop")
}
