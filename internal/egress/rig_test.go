package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"porta/internal/meter"
	"porta/internal/route"
)

const realKey = "sk-real/0123456789+abcdef"

// A list is a slice that several goroutines add to.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// take returns what was added since it was last called.
func (l *list[T]) take() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.items
	l.items = nil
	return items
}

type visit struct {
	*http.Request
	body string
}

// A server notes every request that reaches it whole.
type server struct {
	*httptest.Server
	host   string
	visits list[visit]
}

func newServer(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		s.visits.add(visit{r, string(body)})
		handler(w, r)
	}))
	start(s.Server)
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	return s
}

func plainServer(t *testing.T, handler http.HandlerFunc) *server {
	return newServer(t, (*httptest.Server).Start, handler)
}

func sayOK(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }

type purse struct{ left int64 }

func (p *purse) Spend(u meter.Usage) { p.left -= u.Tokens }

func (p *purse) Left(context.Context) (int64, error) {
	if p.left <= 0 {
		return 0, meter.ErrExhausted
	}
	return p.left, nil
}

// An agent is a client of a Proxy.
type agent struct {
	t         *testing.T
	proxy     *Proxy
	listeners []net.Listener
	transport *http.Transport
	refusals  list[*Refusal]
	writes    list[Write]
}

func newAgent(t *testing.T, c Config, trusted ...*server) *agent {
	a := &agent{t: t}
	network, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	a.proxy, err = NewProxy(network, Run{
		Meter:   meter.New(&purse{1000}, meter.Hooks{}),
		Refused: a.refusals.add,
		Hold:    func(_ context.Context, w Write) (string, error) { a.writes.add(w); return "r1", nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range trusted {
		a.proxy.transport.TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig
	}
	for _, entrance := range a.proxy.Entrances() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		a.listeners = append(a.listeners, listener)
		go entrance.Serve(listener)
	}
	t.Cleanup(a.proxy.Close)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.proxy.authority.pem)
	a.transport = &http.Transport{
		Proxy:              http.ProxyURL(&url.URL{Scheme: "http", Host: a.listeners[0].Addr().String()}),
		TLSClientConfig:    &tls.Config{RootCAs: roots},
		DisableCompression: true,
	}
	t.Cleanup(a.transport.CloseIdleConnections)
	return a
}

type answer struct {
	status int
	header http.Header
	body   string // or the error, if status is 0
}

// send makes a request such as "GET http://host/path". Each header is "Name: value".
func (a *agent) send(line, body string, headers ...string) answer {
	a.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(a.t.Context(), method, target, strings.NewReader(body))
	if err != nil {
		a.t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	r.Host = r.Header.Get("Host")
	reply, err := a.transport.RoundTrip(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return answer{body: string(text) + err.Error()}
	}
	return answer{reply.StatusCode, reply.Header, string(text)}
}

// passes checks that a request reaches s once, and returns it as it arrived.
func (a *agent) passes(s *server, line, body string, headers ...string) visit {
	a.t.Helper()
	got, visits := a.send(line, body, headers...), s.visits.take()
	if got.status != http.StatusOK || len(visits) != 1 {
		a.t.Fatalf("%s %q: %d %s, after %d visits", line, headers, got.status, got.body, len(visits))
	}
	return visits[0]
}

// refused checks that a request does not reach s, and that agent and owner are both told why.
func (a *agent) refused(s *server, why, line, body string, headers ...string) Refusal {
	a.t.Helper()
	got, visits, refusals := a.send(line, body, headers...), s.visits.take(), a.refusals.take()
	if got.status/100 == 2 || !strings.Contains(got.body, "porta refused") || !strings.Contains(got.body, why) || len(visits) > 0 ||
		!slices.ContainsFunc(refusals, func(r *Refusal) bool { return strings.Contains(r.Reason, why) }) {
		a.t.Fatalf("%s %q: %d %s, after %d visits and %d refusals; want a refusal for %q", line, headers, got.status, got.body, len(visits), len(refusals), why)
	}
	return *refusals[0]
}

// dial connects to one of the proxy's listeners.
func (a *agent) dial(listener int) (net.Conn, *bufio.Reader) {
	a.t.Helper()
	conn, err := net.Dial("tcp", a.listeners[listener].Addr().String())
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { conn.Close() })
	return conn, bufio.NewReader(conn)
}

func apiAt(s *server, allow ...string) API {
	return API{Name: "things", Configured: true, URL: s.URL, Credential: Fixed(realKey), Allow: route.MustRules(allow...)}
}

func bearer(api API) string { return "Authorization: Bearer " + api.Credential.Placeholder() }
