package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/token"
	"porta/test/connector"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

// A site is a Server on loopback, whose /mcp answers with the name of whoever signed in.
type site struct {
	*testing.T
	*Server
}

func serve(t *testing.T, db *store.DB, settings config.OAuth) site {
	guard, err := httpguard.New(config.Site{Listen: "127.0.0.1:0"}, httpguard.Options{AccessLog: io.Discard, Fault: func(err error) { t.Log(err) }})
	if err != nil {
		t.Fatal(err)
	}
	listening := httptest.NewServer(guard)
	t.Cleanup(listening.Close)
	s := New(Options{DB: db, URL: listening.URL, Scope: "tasks", Purpose: Tasks, OAuth: settings})
	Mount(guard, func() *Server { return s })
	guard.Handle("/mcp", 0, func(w http.ResponseWriter, r *http.Request) error {
		who, err := s.Authenticate(w, r)
		if err == nil {
			httpguard.Write(w, http.StatusOK, "text/plain", []byte(who.Name))
		}
		return err
	})
	return site{t, s}
}

func newSite(t *testing.T) site {
	db, err := store.OpenSQLite(t.Context(), t.TempDir()+"/porta.db")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return serve(t, db, config.OAuth{})
}

func (s site) codeFor(lasts time.Duration) string {
	code, err := NewConsentCode(s.Context(), s.DB, lasts)
	if err != nil {
		s.Fatal(err)
	}
	return code
}

func (s site) code() string { return s.codeFor(time.Hour) }

func (s site) client(method string) *connector.Client { return connector.Register(s, s.URL, method) }

func (s site) authorized(c *connector.Client) (code string) {
	return connector.Consent(s, c.Authorization(), s.code()).Get("code")
}

func (s site) get(address string, header ...string) connector.Reply {
	return connector.Send(s, http.MethodGet, address, "", header...)
}

func (s site) bear(bearer string) connector.Reply {
	return s.get(s.URL+"/mcp", "Authorization", "Bearer "+bearer)
}

func (s site) wantBearer(bearer string, status int) {
	s.Helper()
	if reply := s.bear(bearer); reply.Status != status {
		s.Errorf("bearing %.20s: got %d %s, want %d", bearer, reply.Status, reply.Body, status)
	}
}

// want checks a reply of the token endpoint: for an error, or with "" for tokens.
func (s site) want(got connector.Tokens, refusal string) connector.Tokens {
	s.Helper()
	status := map[string]int{"": http.StatusOK, "invalid_client": http.StatusUnauthorized}[refusal]
	if status == 0 {
		status = http.StatusBadRequest
	}
	if got.Error != refusal || got.Status != status || (got.Access == "") == (refusal == "") {
		s.Errorf("got %+v, want %d %q", got, status, refusal)
	}
	return got
}

func (s site) signIns() []store.AccessToken {
	all, err := store.Collect(s.DB.AccessTokens(s.Context()))
	if err != nil {
		s.Fatal(err)
	}
	return all
}

func TestAClientFindsItsWayFromA401(t *testing.T) {
	s := newSite(t)
	reply := s.get(s.URL + "/mcp")
	_, address, _ := strings.Cut(reply.Header.Get("WWW-Authenticate"), `Bearer resource_metadata="`)
	address, _, _ = strings.Cut(address, `"`)
	var found struct {
		Resource   string
		Servers    []string `json:"authorization_servers"`
		Issuer     string
		Token      string   `json:"token_endpoint"`
		Challenges []string `json:"code_challenge_methods_supported"`
		Methods    []string `json:"token_endpoint_auth_methods_supported"`
		Documents  bool     `json:"client_id_metadata_document_supported"`
	}
	for _, address := range []string{address, s.URL + resourcePath, s.URL + issuerPath} {
		if err := json.Unmarshal([]byte(s.get(address).Body), &found); err != nil {
			t.Fatal(err)
		}
	}
	if reply.Status != http.StatusUnauthorized || found.Resource != s.URL+"/mcp" || !slices.Equal(found.Servers, []string{s.URL}) || found.Issuer != s.URL ||
		found.Token != s.URL+tokenPath || !slices.Equal(found.Challenges, []string{"S256"}) || !slices.Contains(found.Methods, "none") || !found.Documents {
		t.Errorf("after %d, found %+v", reply.Status, found)
	}

	c := s.client("none")
	answer := connector.Consent(t, c.Authorization("resource", found.Resource, "scope", "tasks offline_access admin"), s.code())
	if answer.Get("iss") != s.URL || answer.Get("state") != "the state" {
		t.Errorf("the client was sent %v", answer)
	}
	tokens := s.want(c.Exchange(answer.Get("code"), "resource", found.Resource), "")
	if name := s.bear(tokens.Access).Body; tokens.Scope != "tasks" || name != s.signIns()[0].Name || !strings.HasPrefix(name, "chat.example-") {
		t.Errorf("%q signed in, for %q", name, tokens.Scope)
	}
}

func TestOnlyTheOwnersCodePasses(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		c, used, good := s.client("client_secret_post"), s.code(), s.code()
		tokens := c.SignIn(used)
		for _, typed := range []string{"", "-", "AAAA-AAAA-AAAA", good[:13], used, s.codeFor(-time.Second), tokens.Access, tokens.Refresh, c.Secret} {
			if reply := connector.PostForm(t, c.Authorization(), url.Values{"code": {typed}}); reply.Status != http.StatusForbidden || reply.Header.Get("Location") != "" {
				t.Errorf("%q: got %d %v", typed, reply.Status, reply.Header)
			}
		}
		if reply := s.get(c.Authorization("code", good)); reply.Status != http.StatusOK {
			t.Errorf("a link with the code in it: got %d", reply.Status)
		}
		if reply := connector.PostForm(t, c.Authorization(), url.Values{"code": {good}}, "Origin", "https://chat.example"); reply.Status != http.StatusForbidden {
			t.Errorf("another site's form: got %d", reply.Status)
		}
		denied := connector.PostForm(t, c.Authorization(), url.Values{"code": {good}, "deny": {"yes"}}).Header.Get("Location")
		if !strings.Contains(denied, "error=access_denied") || !strings.Contains(denied, "iss=") || len(s.signIns()) != 1 {
			t.Errorf("a denial led to %q, and %d have signed in", denied, len(s.signIns()))
		}
		other := url.Values{"code": {" " + strings.NewReplacer("-", " ", "o", "0").Replace(strings.ToLower(good))}, "redirect_uri": {"https://other.example/"}}
		if to := connector.PostForm(t, c.Authorization(), other).Header.Get("Location"); !strings.HasPrefix(to, connector.Callback+"?code=") {
			t.Errorf("the right code, typed loosely, led to %q", to)
		}
	})
}

func TestGuessingIsSlowed(t *testing.T) {
	s := newSite(t)
	address := s.client("none").Authorization()
	for guess := range 10 * visitBurst {
		if connector.PostForm(t, address, url.Values{"code": {"guess"}}).Status == http.StatusTooManyRequests {
			if guess < visitBurst {
				t.Errorf("slowed at guess %d", guess)
			}
			return
		}
	}
	t.Error("never slowed")
}

func TestABadAuthorizationGetsNoCode(t *testing.T) {
	s := newSite(t)
	c, code := s.client("none"), s.code()
	payload, signature, _ := strings.Cut(c.ID, ".")
	otherPayload, _, _ := strings.Cut(s.client("none").ID, ".")
	for address, want := range map[string]string{
		c.Authorization("client_id", ""):                              "invalid_client",
		c.Authorization("client_id", payload):                         "invalid_client",
		c.Authorization("client_id", otherPayload+"."+signature):      "invalid_client",
		c.Authorization("redirect_uri", ""):                           "redirect_uri is not",
		c.Authorization("redirect_uri", connector.Callback+"/../x"):   "redirect_uri is not",
		c.Authorization("redirect_uri", "https://other.example/"):     "redirect_uri is not",
		c.Authorization("response_type", "token"):                     "error=unsupported_response_type",
		c.Authorization("code_challenge", ""):                         "error=invalid_request",
		c.Authorization("code_challenge", strings.Repeat("\x00", 43)): "error=invalid_request",
		c.Authorization("code_challenge_method", "plain"):             "error=invalid_request",
		c.Authorization("code_challenge_method", ""):                  "error=invalid_request",
		c.Authorization("resource", "https://other.example/mcp"):      "error=invalid_target",
		c.Authorization() + "&redirect_uri=https://other.example/":    "error=invalid_request",
	} {
		reply := connector.PostForm(t, address, url.Values{"code": {code}})
		if reply.Status != http.StatusBadRequest || !strings.Contains(reply.Body, want) || strings.Contains(reply.Body, "other.example") {
			t.Errorf("%s: want %s, got %d %s", address, want, reply.Status, reply.Body)
		}
	}
	s.wantBearer(c.SignIn(code).Access, http.StatusOK)
}

func TestRedirects(t *testing.T) {
	c := client{Redirects: []string{"https://chat.example/back?a=1", "http://localhost/callback", "http://127.0.0.1:1/callback", "http://chat.example/", "javascript:alert(1)"}}
	for text, want := range map[string]bool{
		"https://chat.example/back?a=1":              true,
		"http://localhost:5173/callback":             true,
		"http://127.0.0.1:2/callback":                true,
		"https://chat.example:8443/back?a=1":         false,
		"https://chat.example/back":                  false,
		"https://chat.example/back?a=1#":             false,
		"http://localhost:5173/other":                false,
		"http://localhost:1@other.example/callback":  false,
		"http://localhost.other.example:80/callback": false,
		"http://[::1]/callback":                      false,
		"http://chat.example/":                       false,
		"javascript:alert(1)":                        false,
	} {
		if got := c.redirect(text) != nil; got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestRegistrationIsBoundedAndStoresNothing(t *testing.T) {
	s := newSite(t)
	const good = `"redirect_uris":["http://localhost/callback"]`
	for body, want := range map[string]string{
		`{` + good + `,"logo_uri":"ignored"}`:                              `"client_secret":"porta_client_`,
		`{` + good + `,"token_endpoint_auth_method":"none"}`:               `"client_id":`,
		`{` + good + `,"token_endpoint_auth_method":"private_key_jwt"}`:    "invalid_client_metadata",
		`{` + good + `,"client_name":"` + strings.Repeat("x", 2000) + `"}`: "invalid_client_metadata",
		`{` + good + `,"contacts":"` + strings.Repeat("x", maxBody) + `"}`: "over the limit",
		`{` + good + `,` + good + `}`:                                      "invalid_client_metadata",
		`[]`:                                                               "invalid_client_metadata",
		`{}`:                                                               "invalid_redirect_uri",
		`{"redirect_uris":["http://chat.example/"]}`:                       "invalid_redirect_uri",
		`{"redirect_uris":["https://chat.example@other.example/"]}`:        "invalid_redirect_uri",
		`{"redirect_uris":["https://ch\u0430t.example/"]}`:                 "invalid_redirect_uri",
		`{"redirect_uris":["https://ch%d0%b0t.example/"]}`:                 "invalid_redirect_uri",
	} {
		if reply := connector.Send(t, http.MethodPost, s.URL+registerPath, body); !strings.Contains(reply.Body, want) {
			t.Errorf("%.100s: want %s, got %d %s", body, want, reply.Status, reply.Body)
		}
	}
	c := s.client("none")
	restarted := serve(t, s.DB, config.OAuth{})
	if reply := s.get(strings.Replace(c.Authorization(), s.URL, restarted.URL, 1)); reply.Status != http.StatusOK || len(s.signIns()) != 0 {
		t.Errorf("after a restart the client got %d, and %d are listed", reply.Status, len(s.signIns()))
	}
}

func TestACodeIsGoodOnceForItsOwnClient(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		c, thief := s.client("none"), s.client("none")
		thief.Verifier = c.Verifier
		s.want(c.Exchange(s.authorized(c), "code_verifier", strings.Repeat("x", 43)), "invalid_grant")
		s.want(c.Exchange(s.authorized(c), "redirect_uri", "https://other.example/"), "invalid_grant")

		code := s.authorized(c)
		s.want(thief.Exchange(code), "invalid_grant")
		s.want(c.Exchange(code, "code_verifier", ""), "invalid_request")
		s.want(c.Exchange(code, "resource", "https://other.example/mcp"), "invalid_target")
		for _, grantType := range []string{"client_credentials", "password", "urn:ietf:params:oauth:grant-type:jwt-bearer", ""} {
			s.want(c.Exchange(code, "grant_type", grantType), "unsupported_grant_type")
		}
		tokens := s.want(c.Exchange(code), "")
		s.wantBearer(tokens.Access, http.StatusOK)

		s.want(c.Exchange(code), "invalid_grant")
		s.wantBearer(tokens.Access, http.StatusUnauthorized)
		s.want(c.Refresh(tokens.Refresh), "invalid_grant")
	})
}

func TestAReplayedRefreshTokenEndsTheSignIn(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		c := s.client("none")
		first, bystander := c.SignIn(s.code()), c.SignIn(s.code())
		s.want(s.client("none").Refresh(first.Refresh), "invalid_grant")
		second := s.want(c.Refresh(first.Refresh), "")
		third := s.want(c.Refresh(second.Refresh), "")
		s.wantBearer(second.Access, http.StatusOK) // A call may be on its way.
		s.wantBearer(third.Access, http.StatusOK)

		s.want(c.Refresh(first.Refresh), "invalid_grant")
		s.want(c.Refresh(third.Refresh), "invalid_grant")
		s.wantBearer(third.Access, http.StatusUnauthorized)
		s.wantBearer(bystander.Access, http.StatusOK)
	})
}

func TestRefreshingTwiceAtOnceKeepsTheSignIn(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		s.refreshWindow = time.Hour // So the two overlap, however slow the machine.
		c := s.client("none")
		tokens := c.SignIn(s.code())
		form := url.Values{"client_id": {c.ID}, "grant_type": {"refresh_token"}, "refresh_token": {tokens.Refresh}}
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		ended := make(chan error, 2)
		for range 2 {
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, tokenPath, strings.NewReader(form.Encode()))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			go func() { ended <- s.exchange(httptest.NewRecorder(), r) }()
		}
		if second := asRefusal(<-ended); second == nil || second.Code != "temporarily_unavailable" {
			t.Errorf("the second got %+v", second)
		}
		s.wantBearer(tokens.Access, http.StatusOK)
		hangUp()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("the first was not being held: %v", err)
		}
	})
}

func TestOfManyAtOnceOneWins(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		s.refreshWindow = 0
		c := s.client("none")
		consent, code, refresh := s.code(), s.authorized(c), c.SignIn(s.code()).Refresh
		for what, wins := range map[string]func() bool{
			"consent": func() bool {
				return connector.PostForm(t, c.Authorization(), url.Values{"code": {consent}}).Status == http.StatusSeeOther
			},
			"code":    func() bool { return c.Exchange(code).Error != "invalid_grant" },
			"refresh": func() bool { return c.Refresh(refresh).Access != "" },
		} {
			var all sync.WaitGroup
			won := make([]bool, 8)
			for i := range won {
				all.Go(func() { won[i] = wins() })
			}
			all.Wait()
			if won = slices.DeleteFunc(won, func(won bool) bool { return !won }); len(won) != 1 {
				t.Errorf("%s: %d won", what, len(won))
			}
		}
		if left := s.signIns(); len(left) != 1 {
			t.Errorf("the replays left %v", left)
		}
	})
}

func TestTokensAreForOneResource(t *testing.T) {
	s := newSite(t)
	other, c := serve(t, s.DB, config.OAuth{}), s.client("none")
	tokens, code := c.SignIn(s.code()), s.authorized(c)
	elsewhere := *c
	elsewhere.Base = other.URL
	other.wantBearer(tokens.Access, http.StatusUnauthorized)
	s.want(elsewhere.Refresh(tokens.Refresh), "invalid_grant")
	s.want(elsewhere.Exchange(code), "invalid_grant")

	other.wantBearer(elsewhere.SignIn(s.code()).Access, http.StatusOK)
	s.wantBearer(tokens.Access, http.StatusOK)
	s.want(c.Refresh(tokens.Refresh), "")
	s.want(c.Exchange(code), "")
}

func TestASecretGoesInTheBodyOrAHeader(t *testing.T) {
	s := newSite(t)
	c := s.client("client_secret_basic")
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.SignIn(s.code()).Refresh}}
	basic := func(secret string) int {
		r := http.Request{Header: http.Header{}}
		r.SetBasicAuth(c.ID, secret)
		return connector.PostForm(t, s.URL+tokenPath, form, "Authorization", r.Header.Get("Authorization")).Status
	}
	inQuery := connector.PostForm(t, s.URL+tokenPath+"?"+url.Values{"client_id": {c.ID}, "client_secret": {c.Secret}}.Encode(), form).Status
	got := []int{inQuery, basic(""), basic(s.client("client_secret_basic").Secret), basic(c.Secret)}
	if !slices.Equal(got, []int{401, 401, 401, 200}) {
		t.Errorf("got %v", got)
	}
}

func TestRevocation(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		c := s.client("client_secret_post")
		for _, byAccess := range []bool{true, false} {
			tokens := c.SignIn(s.code())
			text := map[bool]string{true: tokens.Access, false: tokens.Refresh}[byAccess]
			replies := []int{s.client("none").Revoke(text).Status, c.Revoke("unknown").Status, c.Revoke("").Status}
			s.wantBearer(tokens.Access, http.StatusOK)
			if replies = append(replies, c.Revoke(text).Status, c.Revoke(text).Status); !slices.Equal(replies, []int{200, 200, 400, 200, 200}) {
				t.Errorf("got %v", replies)
			}
			s.wantBearer(tokens.Access, http.StatusUnauthorized)
			s.want(c.Refresh(tokens.Refresh), "invalid_grant")
		}
	})
}

func TestWhatHasExpiredIsRefusedAndDropped(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := serve(t, open(), config.OAuth{})
		c := s.client("none")
		for i, lasts := range []time.Duration{-time.Second, time.Hour} {
			grant := store.Grant{ID: token.Hash{byte(i)}, Name: lasts.String(), Client: c.ID, Resource: s.resource}
			access, _ := token.New(token.Access)
			refresh, _ := token.New(token.Refresh)
			if err := s.DB.Update(t.Context(), func(tx *store.Tx) error {
				book := &ledger{tx: tx, grant: grant}
				_, err := tx.AddAccessToken(t.Context(), store.AccessToken{Hash: grant.ID, Name: grant.Name, Role: token.Connector})
				return errors.Join(err, tx.AddGrant(t.Context(), grant), book.keep(t.Context(), access, lasts), book.keep(t.Context(), refresh, lasts))
			}); err != nil {
				t.Fatal(err)
			}
			if got := []bool{s.bear(access).Status == http.StatusOK, c.Refresh(refresh).Access != ""}; slices.Contains(got, lasts < 0) {
				t.Errorf("tokens that last %s: good is %v", lasts, got)
			}
		}
		if left := s.signIns(); len(left) != 1 {
			t.Errorf("the list holds %v", left)
		}
	})
}
