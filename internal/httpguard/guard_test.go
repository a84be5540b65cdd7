package httpguard_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newGuard serves /client, which tells who is asking, /body, /stranger and /fault.
func newGuard(serve string, fault func(error)) *httpguard.Guard {
	cfg := must(config.Parse([]byte("[serve]\n"+serve), config.Place{Root: "/w", Base: "/w", Home: "/h"}))
	g := must(httpguard.New(cfg.Serve.Site, httpguard.Options{AccessLog: io.Discard, Fault: fault}))
	g.Handle("GET /client", 0, func(w http.ResponseWriter, r *http.Request) error {
		return httpguard.WriteJSON(w, http.StatusOK, g.Client(r))
	})
	g.Handle("POST /body", 16, func(_ http.ResponseWriter, r *http.Request) error { return httpguard.ReadJSON(r, &struct{}{}) })
	g.Handle("GET /stranger", 0, func(http.ResponseWriter, *http.Request) error {
		return httpguard.Refuse(http.StatusUnauthorized, "who?")
	})
	g.Handle("GET /fault", 0, func(http.ResponseWriter, *http.Request) error { return errors.New("a private cause") })
	return g
}

// ask sends "METHOD URL" from an address, with headers written as "Name: value".
func ask(g *httpguard.Guard, from, line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, url, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, url, body), httptest.NewRecorder()
	r.RemoteAddr = from + ":1234"
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	g.ServeHTTP(w, r)
	return w
}

func TestWhoIsAdmitted(t *testing.T) {
	g := newGuard(`listen = ":8420"
		hosts = ["porta.example.com"]
		origins = ["https://app.example.com"]
		proxies = ["10.0.0.0/24"]`, nil)
	const local, proxy, stranger, refused = "127.0.0.1", "10.0.0.5", "192.0.2.9", ""
	for _, c := range []struct {
		from, host string
		headers    []string
		client     string
	}{
		{local, "127.0.0.1:8420", nil, local},
		{local, "[::1]:8420", nil, local},
		{local, "Porta.Example.com", nil, local},
		{local, "evil.example", nil, refused},
		{local, "localhost.evil.example", nil, refused},
		{local, "192.0.2.1", nil, refused},
		{local, "localhost:8420", []string{"Origin: http://localhost:8420"}, local},
		{local, "localhost:8420", []string{"Origin: http://localhost:3000"}, refused},
		{local, "localhost", []string{"Origin: null"}, refused},
		{local, "localhost", []string{"Origin: https://app.example.com"}, local},
		{local, "localhost", []string{"Origin: https://app.example.com.evil.example"}, refused},
		{local, "localhost", []string{"Origin: https://app.example.com", "Origin: https://evil.example"}, refused},
		{local, "localhost", []string{"X-Forwarded-For: 192.0.2.7"}, local},
		{local, "evil.example", []string{"X-Forwarded-Host: porta.example.com"}, refused},
		{stranger, "porta.example.com", []string{"X-Forwarded-Proto: https"}, refused},
		{proxy, "porta.example.com", []string{"X-Forwarded-For: 198.51.100.1, 192.0.2.7", "X-Forwarded-For: 10.0.0.6"}, "192.0.2.7"},
		{proxy, "backend", []string{"X-Forwarded-Host: porta.example.com", "X-Forwarded-Proto: https", "Origin: https://porta.example.com"}, proxy},
		{proxy, "porta.example.com", []string{"X-Forwarded-Host: porta.example.com, evil.example"}, refused},
	} {
		w := ask(g, c.from, "GET http://"+c.host+"/client", nil, c.headers...)
		if c.client == refused && w.Code != http.StatusForbidden || c.client != refused && w.Body.String() != `"`+c.client+`"` {
			t.Errorf("%+v got %d %s", c, w.Code, w.Body)
		}
	}
	if w := ask(g, stranger, "GET http://porta.example.com/healthz", nil); w.Code != http.StatusOK {
		t.Errorf("a probe got %d", w.Code)
	}
	w := ask(g, local, "OPTIONS http://localhost/client", nil, "Origin: https://app.example.com")
	if w.Code != http.StatusNoContent || w.Header().Get("Access-Control-Allow-Origin") != "https://app.example.com" {
		t.Errorf("a preflight got %d %v", w.Code, w.Header())
	}
}

func TestBodiesOfUnknownLengthAreCapped(t *testing.T) {
	for size, want := range map[int]int{14: http.StatusOK, 15: http.StatusRequestEntityTooLarge} {
		body := io.MultiReader(strings.NewReader("{}" + strings.Repeat(" ", size)))
		if w := ask(newGuard("", nil), "127.0.0.1", "POST http://localhost/body", body); w.Code != want {
			t.Errorf("%d bytes got %d, want %d", size+2, w.Code, want)
		}
	}
}

func TestAFaultIsToldOnlyByItsTraceID(t *testing.T) {
	var logged string
	w := ask(newGuard("", func(err error) { logged = err.Error() }), "127.0.0.1", "GET http://localhost/fault", nil)
	trace := w.Header().Get(httpguard.TraceHeader)
	if w.Code != http.StatusInternalServerError || strings.Contains(w.Body.String(), "private") || !strings.Contains(w.Body.String(), trace) || logged != "trace "+trace+": a private cause" {
		t.Errorf("the client got %d %s, and the log %q", w.Code, w.Body, logged)
	}
}

func TestStrangersAreSlowedByTheirOwnAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, statuses := newGuard("", nil), map[int]int{}
		for range 101 {
			statuses[ask(g, "127.0.0.1", "GET http://localhost/stranger", nil).Code]++
		}
		statuses[ask(g, "127.0.0.2", "GET http://localhost/stranger", nil).Code]++
		statuses[ask(g, "127.0.0.1", "GET http://localhost/client", nil).Code]++
		if statuses[http.StatusUnauthorized] != 101 || statuses[http.StatusTooManyRequests] != 1 || statuses[http.StatusOK] != 1 {
			t.Errorf("the statuses are %v", statuses)
		}
	})
}

func TestBucketsRefillAtTheirRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b httpguard.Buckets
		rate := config.Rate{Count: 2, Per: config.Span(time.Second)}
		for _, step := range []struct {
			pause time.Duration
			fit   int
			wait  time.Duration
		}{{0, 10, 500 * time.Millisecond}, {1200 * time.Millisecond, 2, 300 * time.Millisecond}, {time.Hour, 10, 500 * time.Millisecond}} {
			time.Sleep(step.pause)
			fit := 0
			for b.Take("a", rate, 10) == 0 {
				fit++
			}
			if wait := b.Take("a", rate, 10); fit != step.fit || wait != step.wait {
				t.Errorf("after %s, %d fit and the next waits %s", step.pause, fit, wait)
			}
		}
	})
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // Of its certificate, and of a client that trusts it.
	defer lender.Close()
	pair, file := lender.TLS.Certificates[0], filepath.Join(t.TempDir(), "tls.pem")
	err := os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	g := newGuard("listen = '127.0.0.1:0'\ntls = { cert = '"+file+"', key = '"+file+"' }", func(err error) { t.Error(err) })
	listener, url, err := g.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- g.Serve(ctx, listener, func(context.Context) {}) }()

	if g.Configure(config.Site{Listen: "127.0.0.1:0", TLS: config.TLS{Cert: file + "x", Key: file}}) == nil {
		t.Error("a missing certificate was accepted")
	}
	for url, want := range map[string]int{url: http.StatusOK, strings.Replace(url, "https", "http", 1): http.StatusBadRequest} {
		reply, err := lender.Client().Get(url + "/healthz")
		if err != nil || reply.StatusCode != want {
			t.Fatalf("%s got %v, %v", url, reply, err)
		}
		reply.Body.Close()
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
