package signin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/web/ui"
	"porta/test/authenticator"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

const (
	siteHost = "porta.example.com"
	siteURL  = "https://" + siteHost
)

// site is two replicas, which take turns behind a tunnel that ends TLS. Its request /approve/ID has the hash ID too.
type site struct {
	*testing.T
	db       *store.DB
	replicas []*httpguard.Guard
	turn     atomic.Int64
	user     string   // Who holds the visitors' connections.
	logged   bool     // What a replica prints goes to a log.
	said     []string // What each printed as it started.
}

func eachSite(t *testing.T, test func(*site)) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		s := &site{T: t, db: open()}
		s.addReplica(s.db)
		s.addReplica(open())
		test(s)
	})
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) addReplica(db *store.DB) {
	cfg, complain := parse(s.T, "serve.url = 'https://Porta.example.com:443/'"), func(err error) { s.Error(err) }
	guard, err := httpguard.New(cfg.Serve.Site, httpguard.Options{AccessLog: io.Discard, Fault: complain})
	s.must(err)
	service := New(Options{DB: db, Config: func() *config.Config { return cfg }, Complain: complain, AtTerminal: !s.logged})
	service.peer = func(*http.Request) (string, error) { return s.user, nil }
	service.Mount(guard)
	ui.Handle(guard, "POST /approve/{id}", 1<<20, func(w http.ResponseWriter, r *http.Request) error {
		v, err := service.Viewer(w, r)
		if err != nil {
			return err
		}
		by, err := service.Approval(r, v, &request.Request{ID: r.PathValue("id"), Hash: r.PathValue("id")})
		if err == nil {
			fmt.Fprint(w, by)
		}
		return err
	})
	var said strings.Builder
	s.must(service.Open(s.Context(), "http://127.0.0.1:0", func(format string, args ...any) { fmt.Fprintf(&said, format+"\n", args...) }))
	s.replicas, s.said = append(s.replicas, guard), append(s.said, said.String())
}

func secretIn(text string) string {
	_, rest, _ := strings.Cut(text, siteURL+"/enrol#")
	secret, _, _ := strings.Cut(rest, "\n")
	return secret
}

func (s *site) link(name string) string {
	link, err := NewLink(s.Context(), s.db, siteURL, name)
	s.must(err)
	return secretIn(link)
}

// visitor does what a browser and the pages' script do.
type visitor struct {
	*site
	authenticator.Device
	cookie  *http.Cookie
	formKey string
}

func (s *site) visitor() *visitor {
	return &visitor{site: s, Device: authenticator.New(siteURL, siteHost)}
}

// do sends a form, given as names and values.
func (v *visitor) do(method, path string, fields ...string) *httptest.ResponseRecorder {
	form := url.Values{formKeyField: {v.formKey}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	if method == http.MethodGet {
		clear(form)
	}
	r := httptest.NewRequestWithContext(v.Context(), method, "http://"+siteHost+path, strings.NewReader(form.Encode()))
	r.RemoteAddr = "127.0.0.1:1"
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Origin", siteURL)
	if v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	w := httptest.NewRecorder()
	v.replicas[v.turn.Add(1)%2].ServeHTTP(w, r)
	return w
}

func (v *visitor) wants(w *httptest.ResponseRecorder, status int, text string) *httptest.ResponseRecorder {
	v.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		v.Fatalf("got %d, want %d with %q: %s", w.Code, status, text, w.Body)
	}
	return w
}

func (v *visitor) answer(with func([]byte) string, path string, fields ...string) string {
	v.Helper()
	var c ceremony
	v.must(json.Unmarshal(v.wants(v.do("POST", path+"/challenge", fields...), 200, "").Body.Bytes(), &c))
	return with(c.Challenge)
}

func (v *visitor) enter(w *httptest.ResponseRecorder) (next string) {
	v.Helper()
	var e entry
	v.must(json.Unmarshal(v.wants(w, 200, "").Body.Bytes(), &e))
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	v.must(err)
	v.cookie, v.formKey = cookie, e.FormKey
	return e.Next
}

func (v *visitor) enrol(link string) *visitor {
	v.Helper()
	v.enter(v.do("POST", "/enrol", "link", link, "passkey", v.answer(v.Create, "/enrol", "link", link)))
	return v
}

func (v *visitor) signIn(next string) *httptest.ResponseRecorder {
	return v.do("POST", "/signin", "next", next, "passkey", v.answer(v.Sign, "/signin"))
}

func (v *visitor) signs(id, hash string) string {
	return v.answer(v.Sign, "/approval", "request", id, "hash", hash)
}

func (v *visitor) approveR1(signature string) *httptest.ResponseRecorder {
	return v.do("POST", "/approve/r1", "hash", "r1", "passkey", signature)
}

// isIn asks both replicas, which must agree.
func (v *visitor) isIn() bool {
	one, other := v.do("GET", "/account").Code, v.do("GET", "/account").Code
	if one != other {
		v.Errorf("one replica answers %d, and the other %d", one, other)
	}
	return one == http.StatusOK
}

// onlyOnce tries something many times at once, on both replicas.
func (s *site) onlyOnce(what string, try func(i int) *httptest.ResponseRecorder) {
	s.Helper()
	var all sync.WaitGroup
	var worked atomic.Int64
	for i := range 8 {
		all.Go(func() {
			if try(i).Code == http.StatusOK {
				worked.Add(1)
			}
		})
	}
	if all.Wait(); worked.Load() != 1 {
		s.Errorf("%s worked %d times", what, worked.Load())
	}
}

func TestLinksAndSignaturesWorkOnceAcrossReplicas(t *testing.T) {
	eachSite(t, func(s *site) {
		link, v := s.link(""), s.visitor()
		var rivals []string
		for range 8 {
			rivals = append(rivals, v.answer(s.visitor().Create, "/enrol", "link", link))
		}
		s.onlyOnce("a link", func(i int) *httptest.ResponseRecorder {
			return v.do("POST", "/enrol", "link", link, "passkey", rivals[i])
		})

		v.enrol(s.link("")) // It keeps no count, so only the challenge stands in the way.
		approval, signIn := v.signs("r1", "r1"), v.answer(v.Sign, "/signin")
		s.onlyOnce("an approval", func(int) *httptest.ResponseRecorder { return v.approveR1(approval) })
		s.onlyOnce("a sign-in", func(int) *httptest.ResponseRecorder { return v.do("POST", "/signin", "passkey", signIn) })
	})
}

func TestASignatureApprovesOnlyWhatItNames(t *testing.T) {
	eachSite(t, func(s *site) {
		v, other := s.visitor().enrol(s.link("")), s.visitor().enrol(s.link(""))
		for _, signature := range []string{v.signs("r2", "r1"), v.signs("r1", "r2"), v.answer(v.Sign, "/signin"), other.signs("r1", "r1")} {
			v.wants(v.approveR1(signature), 403, "for something else")
		}
		v.wants(v.approveR1(""), 403, "No passkey answered")
		v.wants(v.approveR1(v.answer(s.visitor().Sign, "/approval", "request", "r1", "hash", "r1")), 403, "not enrolled")

		right := v.signs("r1", "r1")
		v.wants(v.do("POST", "/signin", "passkey", right), 403, "for something else")
		v.wants(v.do("POST", "/approve/r1", "hash", "r2", "passkey", right), 409, "not what that page showed")
		v.wants(v.do("POST", "/approve/r1", "hash", "r1", "passkey", right, formKeyField, other.formKey), 403, "no longer signed in")
		v.wants(v.approveR1(right), 200, "owner (passkey "+request.Digest(v.Credential)[:8]+")")
	})
}

func TestACountThatDoesNotRiseIsACopy(t *testing.T) {
	eachSite(t, func(s *site) {
		v := s.visitor()
		v.Signatures = 5
		v.enrol(s.link(""))
		for _, v.Signatures = range []uint32{0, 4, 5} {
			v.wants(v.signIn("/"), 403, "copied")
		}
		v.Signatures = 6
		v.enter(v.signIn("/"))
	})
}

func TestALinkFromTheStartEndsWithTheFirstEnrolment(t *testing.T) {
	eachSite(t, func(s *site) {
		late, asked := s.visitor(), s.link("phone")
		ready := late.answer(late.Create, "/enrol", "link", secretIn(s.said[1]))
		s.visitor().enrol(secretIn(s.said[0]))
		late.wants(late.do("POST", "/enrol", "link", secretIn(s.said[1]), "passkey", ready), 403, "has been used")
		late.wants(late.do("POST", "/enrol", "link", asked, "passkey", ready), 403, "challenge")
		late.enrol(asked)

		if s.addReplica(s.db); s.said[2] != "the inbox is at "+siteURL+"/inbox\n" {
			s.Errorf("with a passkey enrolled it said %s", s.said[2])
		}
	})
}

func TestALogGetsNoLinkThatWorksFromElsewhere(t *testing.T) {
	eachSite(t, func(s *site) {
		s.logged = true
		if s.addReplica(s.db); secretIn(s.said[0]) == "" || secretIn(s.said[2]) != "" || !strings.Contains(s.said[2], "porta passkey enrol") {
			s.Errorf("a terminal got %s, and a log %s", s.said[0], s.said[2])
		}
	})
}

func TestWhatHasExpiredIsNoGood(t *testing.T) {
	eachSite(t, func(s *site) {
		ctx, v := s.Context(), s.visitor().enrol(s.link(""))
		for secret, left := range map[string]time.Duration{"old": -time.Second, "new": time.Hour} {
			s.must(s.db.Update(ctx, func(tx *store.Tx) error {
				expires := time.Now().Add(left)
				return errors.Join(tx.AddTicket(ctx, hashOf("link", secret), namedPasskey, expires), tx.AddBrowserSession(ctx, store.BrowserSession{
					Cookie: hashOf(sessionCookie, secret, ""), Passkey: request.Digest(v.Credential)[:8], Expires: expires,
				}))
			}))
			v.cookie.Value = secret
			if offered := v.do("POST", "/enrol/challenge", "link", secret).Code == 200; offered != (left > 0) || v.isIn() != (left > 0) {
				s.Errorf("the %s link is good: %t; the session: %t", secret, offered, v.isIn())
			}
		}
	})
}

func TestSessionsEnd(t *testing.T) {
	eachSite(t, func(s *site) {
		ctx := s.Context()
		for name, end := range map[string]func(*visitor){
			"signing out":      func(v *visitor) { v.wants(v.do("POST", "/signout"), 303, "") },
			"signing in again": func(v *visitor) { v.wants(v.signIn("/"), 200, "") },
			"porta signout":    func(*visitor) { _, err := SignOut(ctx, s.db, "Owner", "owner"); s.must(err) },
			"removing its key": func(*visitor) { _, err := RemovePasskeys(ctx, s.db, "removing its key", "owner"); s.must(err) },
		} {
			v := s.visitor().enrol(s.link(name))
			if !v.isIn() {
				s.Fatal("the session never began")
			}
			if end(v); v.isIn() {
				s.Errorf("the session outlives %s", name)
			}
		}
	})
}

func TestSigningInLeadsOnlyToOwnPages(t *testing.T) {
	eachSite(t, func(s *site) {
		v := s.visitor().enrol(s.link(""))
		if c := v.cookie; c.Name != "__Host-porta-session" || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
			s.Errorf("the cookie is %v", c)
		}
		for next, want := range map[string]string{
			"/requests/r1?page=2": "/requests/r1?page=2", "//example.net": "//example.net", "@example.net": "/", ".example.net": "/", "https://example.net": "/",
		} {
			if got := v.enter(v.signIn(next)); got != siteURL+want {
				s.Errorf("%s leads to %s", next, got)
			}
		}
	})
}

func TestAStrangerCannotFillTheDatabase(t *testing.T) {
	eachSite(t, func(s *site) {
		v := s.visitor()
		v.wants(v.do("POST", "/signin/challenge"), 200, "")
		for range 10_000 {
			if v.do("POST", "/signin/challenge").Code == http.StatusTooManyRequests {
				return
			}
		}
		s.Error("nothing slowed it")
	})
}
