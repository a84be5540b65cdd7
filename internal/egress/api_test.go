package egress

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"porta/internal/meter"
	"porta/internal/route"
	"porta/test/hosts"
)

func TestThePlaceholderIsSwappedOnlyInItsHeader(t *testing.T) {
	s, elsewhere := plainServer(t, sayOK), plainServer(t, sayOK)
	api := apiAt(s, "POST /things/**")
	a := newAgent(t, Config{APIs: []API{api, apiAt(elsewhere, "POST /**")}})
	placeholder := api.Credential.Placeholder()

	for sent, want := range map[string]string{
		bearer(api):                                 "Bearer " + realKey,
		"Authorization: token " + placeholder:       "token " + realKey,
		"X-Api-Key: " + placeholder:                 realKey,
		"Authorization: " + basic("", placeholder):  basic("", realKey),
		"Authorization: " + basic(placeholder, "x"): basic(realKey, "x"),
	} {
		name, _, _ := strings.Cut(sent, ":")
		v := a.passes(s, "POST "+s.URL+"/things/"+placeholder+"?q="+placeholder, placeholder, sent, "X-Note: "+placeholder)
		if v.Header.Get(name) != want || strings.Count(v.RequestURI+v.body+v.Header.Get("X-Note"), placeholder) != 4 {
			t.Errorf("%s arrived as %s %v %s", sent, v.RequestURI, v.Header, v.body)
		}
	}
	if v := a.passes(s, "POST "+s.URL+"/things", ""); v.Header.Get("Authorization") != "" {
		t.Error("a request with no placeholder got the credential")
	}
	a.refused(elsewhere, "not this run's placeholder", "POST "+elsewhere.URL+"/things", "", bearer(api))
	for _, foreign := range []string{
		"Authorization: Bearer theirs", "X-Api-Key: theirs", "Cookie: a=" + placeholder, "X-Echo-Token: " + placeholder,
		"Authorization: " + basic("their-key", placeholder), bearer(api) + " theirs",
	} {
		a.refused(s, "not this run's placeholder", "POST "+s.URL+"/things", "", bearer(api), foreign)
	}
}

func TestPathsAndMethodsGainNothing(t *testing.T) {
	s := plainServer(t, sayOK)
	api := apiAt(s, "* /things/**")
	a := newAgent(t, Config{APIs: []API{api}})
	if v := a.passes(s, "POST "+s.URL+"//x/../things/./%61%2Fb", "a=_methodical&b=2"); v.RequestURI != "/things/a%2Fb" {
		t.Errorf("the server got %s, not what was judged", v.RequestURI)
	}
	for _, path := range []string{"/things/../admin", "/things/%2e%2e/admin", "//admin", "/things%2Fa"} {
		a.refused(s, "no rule", "GET "+s.URL+path, "", bearer(api))
	}
	a.refused(s, "dot segment", "GET "+s.URL+"/things/..%2Fadmin", "")
	if r := a.refused(s, "never matches DELETE", "DELETE "+s.URL+"/things/1", ""); r.Line != `[apis.things] ask = ["DELETE /things/1"]` {
		t.Errorf("the owner is told %s", r.Line)
	}
	const why, form = "change its method", "Content-Type: application/x-www-form-urlencoded"
	post := "POST " + s.URL + "/things/1"
	a.refused(s, why, post, "", "X-HTTP-Method-Override: DELETE")
	a.refused(s, why, post, "", "X_Method_Override: DELETE")
	a.refused(s, why, post+"?_method=DELETE", "")
	a.refused(s, why, post, "a=1&%5fMethod=DELETE", form)
	a.refused(s, why, post, "_method=DELETE", "Content-Type: text/plain", "Connection: Content-Type")
	a.refused(s, why, post, `{"\u005fmethod":"DELETE"}`, "Content-Type: application/json")
	a.refused(s, why, post, "--b\r\nContent-Disposition: form-data; name=_method\r\n\r\nDELETE\r\n--b--", "Content-Type: multipart/form-data; boundary=b")

	long := "a=" + strings.Repeat("x", 4*smallBody)
	if v := a.passes(s, post, long, form); v.body != long {
		t.Error("a long body arrived changed")
	}
	if got := a.send(post, long+"&_method=DELETE", form); got.status == http.StatusOK || len(s.visits.take()) > 0 {
		t.Errorf("an override late in a long body gives %d", got.status)
	}
	if _, err := io.ReadAll(&overrideWatch{body: iotest.OneByteReader(strings.NewReader(long + "&_method=x"))}); err == nil {
		t.Error("an override split over reads passes")
	}
}

func TestAPIsShareAHost(t *testing.T) {
	s := plainServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":1,"token":"t"}`) })
	first, second := apiAt(s, "GET /a"), apiAt(s, "GET /a")
	first.Quiet = route.MustRules("POST /telemetry")
	second.Credential, second.Withheld = Fixed("second-secret"), []string{"token"}
	mirror := API{URL: s.URL + "/mirror", Credential: Fixed("mirror-secret"), User: "owner", Attach: true, Allow: route.MustRules("GET /**")}
	a := newAgent(t, Config{Read: hosts.Of(s.host), APIs: []API{first, second, mirror}})

	for _, c := range []struct{ path, header, want string }{
		{"/a", bearer(first), "Bearer " + realKey},
		{"/a", bearer(second), "Bearer second-secret"},
		{"/mirror/x", "Accept: */*", basic("owner", "mirror-secret")},
		{"/public", bearer(first), ""},
	} {
		if got := a.passes(s, "GET "+s.URL+c.path, "", c.header).Header.Get("Authorization"); got != c.want {
			t.Errorf("%s arrived with %q, want %q", c.path, got, c.want)
		}
	}
	quiet := a.send("POST "+s.URL+"/telemetry", "")
	if quiet.status != http.StatusNotFound || len(s.visits.take())+len(a.refusals.take()) > 0 {
		t.Errorf("a quiet refusal gives %v, or was sent or reported", quiet)
	}
	if whole, less := a.send("GET "+s.URL+"/a", "", bearer(first)), a.send("GET "+s.URL+"/a", "", bearer(second)); !strings.Contains(whole.body, "token") || less.body != `{"id":1}` {
		t.Errorf("a member is withheld from %s and not from %s", less.body, whole.body)
	}
}

func TestRepliesAreScrubbed(t *testing.T) {
	echo := func(key string) string {
		return "<" + key + " " + url.QueryEscape(key) + " " + strings.ReplaceAll(key, "/", `\/`) + " " + base64.StdEncoding.EncodeToString([]byte("u:"+key)) + ">"
	}
	s := plainServer(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Api-Key") + r.Header.Get("X-Note")
		w.Header().Set("Location", "/?key="+key)
		encoding := strings.Trim(r.URL.Path, "/")
		w.Header().Set("Content-Encoding", encoding)
		switch encoding {
		case "gzip":
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, echo(key))
			zipped.Close()
		case "zstd":
			fmt.Fprint(w, zstdOf(echo(key)))
		default:
			for _, b := range []byte(echo(key)) {
				fmt.Fprintf(w, "%c", b)
				w.(http.Flusher).Flush()
			}
		}
	})
	api := apiAt(s, "GET /**")
	a := newAgent(t, Config{APIs: []API{api}})
	for _, encoding := range []string{"identity", "gzip", "zstd"} {
		got := a.send("GET "+s.URL+"/"+encoding, "", "X-Api-Key: "+api.Credential.Placeholder(), "Range: bytes=0-5")
		if all := got.body + fmt.Sprint(got.header); len(got.body) != len(echo(realKey)) || strings.Contains(all, "0123456789") || strings.Count(got.body, " ****") != 2 || !strings.Contains(got.body, " dTp*****") {
			t.Errorf("%s: the agent got %s", encoding, all)
		}
		if v := s.visits.take()[0]; v.Header.Get("Range") != "" {
			t.Error("a secret could be read in ranges")
		}
		if got := a.send("GET "+s.URL+"/"+encoding, "", "X-Note: harmless/text"); got.body != echo("harmless/text") {
			t.Errorf("%s: other text arrives as %s", encoding, got.body)
		}
		s.visits.take()
	}
	if got := a.send("GET "+s.URL+"/br", "", "X-Api-Key: "+api.Credential.Placeholder()); got.status != http.StatusBadGateway {
		t.Errorf("an encoding that porta cannot read gives %v", got)
	}
}

func zstdOf(text string) string {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(encoder.EncodeAll([]byte(text), nil))
}

func TestASecretThatNamesItsSchemeIsSentOnceAndScrubbedBare(t *testing.T) {
	s := plainServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "no such token: "+realKey) })
	for _, secret := range []string{"Bearer " + realKey, basic(realKey, ""), basic("owner", realKey)} {
		api := apiAt(s, "GET /**")
		api.Credential = Fixed(secret)
		got := newAgent(t, Config{APIs: []API{api}}).send("GET "+s.URL, "", bearer(api))
		if sent := s.visits.take()[0].Header.Get("Authorization"); sent != secret || got.body != "no such token: "+strings.Repeat("*", len(realKey)) {
			t.Errorf("the server got %q, and the agent %q", sent, got.body)
		}
	}
}

func TestStreamsAreNotDelayedAndCutsShow(t *testing.T) {
	const event = "data: {\"type\":\"response.output_text.delta\",\"delta\":\"hello\"}\n\n"
	seen := make(chan struct{})
	s := plainServer(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, event)
		w.(http.Flusher).Flush()
		<-seen
		panic(http.ErrAbortHandler)
	})
	api := apiAt(s, "POST /**")
	api.Meter = meter.OpenAI
	a := newAgent(t, Config{APIs: []API{api}})
	reply, err := (&http.Client{Transport: a.transport}).Post(s.URL, "application/json", strings.NewReader(`{"input":"`+strings.Repeat("x", 4000)+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	_, err = io.ReadFull(reply.Body, make([]byte, len(event)))
	close(seen)
	if _, cut := io.ReadAll(reply.Body); err != nil || cut == nil {
		t.Errorf("the first event: %v; the cut: %v", err, cut)
	}
	if got := a.send("POST "+s.URL, "{}"); !strings.Contains(got.body, "token ceiling") {
		t.Errorf("the cut stream did not count: %v", got)
	}
}

func TestModelRequestsAreReadAndStopped(t *testing.T) {
	for dialect, stop := range map[meter.Dialect]int{meter.OpenAI: 400, meter.Anthropic: 402} {
		s := plainServer(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"usage":{"input_tokens":500,"output_tokens":100}}`)
		})
		api := apiAt(s, "* /v1/**")
		api.Meter, api.Hosted = dialect, []string{"code_interpreter"}
		a := newAgent(t, Config{APIs: []API{api}})
		post := "POST " + s.URL + "/v1/messages"

		r := a.refused(s, "web_search", post, zstdOf(`{"tools":[{"type":"web_search"}]}`), "Content-Encoding: zstd")
		if r.Line != `[apis.things] hosted = ["web_search"]` {
			t.Errorf("the owner is told %s", r.Line)
		}
		a.refused(s, "cannot read the encoding", post, "{}", "Content-Encoding: br")
		a.refused(s, "over 32 MiB", post, zstdOf(strings.Repeat(" ", maxBody+1)), "Content-Encoding: zstd")
		if got := a.send("GET "+s.URL+"/v1/messages", "", "Upgrade: websocket", "Connection: Upgrade"); got.status != http.StatusUpgradeRequired {
			t.Errorf("a WebSocket gets %d", got.status)
		}

		a.passes(s, "GET "+s.URL+"/v1/models", "")
		a.passes(s, post+"/count_tokens", "{}")
		const hosted = `{"tools":[{"type":"code_interpreter"}]}`
		if v := a.passes(s, post, zstdOf(hosted), "Content-Encoding: zstd"); v.body != hosted || v.Header.Get("Content-Encoding") != "" {
			t.Errorf("the provider got %q, not what was judged", v.body)
		}
		a.passes(s, post, "") // counted, though it has no body
		if got := a.send(post, "{}"); got.status != stop || !strings.Contains(got.body, `"error":{"type"`) || len(s.visits.take()) > 0 {
			t.Errorf("%s past the ceiling: %v", dialect, got)
		}
	}
}

// A staleLogin has a secret that the server no longer takes.
type staleLogin struct{ Credential }

func (staleLogin) Renew(_ context.Context, rejected string) (string, error) {
	return "renewed-" + rejected[:2], nil
}

func TestALoginIsRenewedOnce(t *testing.T) {
	s := plainServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer renewed-sk" || r.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	api := apiAt(s, "POST /**")
	api.Credential = staleLogin{api.Credential}
	a := newAgent(t, Config{APIs: []API{api}})
	for path, want := range map[string]int{"/once": http.StatusOK, "/never": http.StatusUnauthorized} {
		got, visits := a.send("POST "+s.URL+path, "body", bearer(api)), s.visits.take()
		if got.status != want || got.body != "Bearer **********" || len(visits) != 2 || visits[1].body != "body" {
			t.Errorf("%s: %v after %d visits", path, got, len(visits))
		}
	}
}

func TestAskWinsOverAllow(t *testing.T) {
	s := plainServer(t, sayOK)
	api := apiAt(s, "POST /**")
	api.Ask = route.MustRules("POST /admin/*")
	a := newAgent(t, Config{APIs: []API{api}})
	a.passes(s, "POST "+s.URL+"/other/a", "", bearer(api))
	for _, path := range []string{"/admin/a", "/x/..//%61dmin/a/", "/ADMIN/a", "/admin%2Fa", "/admin;x/a"} {
		got, writes := a.send("POST "+s.URL+path, "body", bearer(api)), a.writes.take()
		if got.status != http.StatusPreconditionRequired || !strings.Contains(got.body, "queued, not done") || !strings.Contains(got.body, "porta wait r1") ||
			len(writes) != 1 || len(s.visits.take()) > 0 {
			t.Fatalf("%s: %v", path, got)
		}
		if frozen := fmt.Sprint(writes[0]); strings.Contains(frozen, realKey) || strings.Contains(frozen, api.Credential.Placeholder()) {
			t.Errorf("a credential is frozen: %s", frozen)
		}
	}
}

func TestATableExtendsAPreset(t *testing.T) {
	s := plainServer(t, sayOK)
	preset := API{Name: "forge", URL: s.URL, Credential: Fixed(realKey), Env: []string{"TOKEN"}, Allow: route.MustRules("GET /a")}
	r := newAgent(t, Config{APIs: []API{preset}}).refused(s, "no rule", "POST "+s.URL+"/b", "")
	if want := `[apis] extra = { url = "` + s.URL + `", secret = { env = "TOKEN" }, ask = ["POST /b"] }`; r.Line != want {
		t.Errorf("the owner is told %s, want %s", r.Line, want)
	}
	table := apiAt(s, "POST /b")
	table.Env = preset.Env
	a := newAgent(t, Config{APIs: []API{table, preset}})
	for _, line := range []string{"GET %s/a", "POST %s/b"} {
		a.passes(s, fmt.Sprintf(line, s.URL), "", "Authorization: Bearer "+a.proxy.Layer().Env["TOKEN"])
	}
}
