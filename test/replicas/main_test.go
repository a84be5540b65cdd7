// Package replicas tests porta as it is operated: real servers behind a round-robin balancer, on a real PostgreSQL.
package replicas

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

func TestMain(m *testing.M) { rig.Main(m) }

const shopTools = `
[apis.shop]
url    = "SHOP"
secret = { env = "SHOP_TOKEN" }

[tools.stock]
http    = { api = "shop", method = "GET", path = "/stock" }
effect  = "read"
trusted = true
[tools.reviews]
http   = { api = "shop", method = "GET", path = "/reviews" }
effect = "read"
[tools.note]
http     = { api = "shop", method = "POST", path = "/{args.to}" }
args     = { to = "line" }
effect   = "write"
trusted  = true
approver = "staff"
[tools.reboot]
http    = { api = "shop", method = "POST", path = "/reboot" }
effect  = "write"
trusted = true
quota   = "3/day"
[tools.refund]
http       = { api = "shop", method = "POST", path = "/refund" }
args       = { cents = "int" }
trusted    = true
budgets    = [{ sum = "args.cents", max = 1000, per = "day", by = "all" }]
allow_when = "args.cents <= 500"
approver   = "staff"

[profiles.customer]
tools       = ["stock", "reviews", "note", "reboot", "refund", "search"]
collections = ["public"]

[collections.public]
owners = ["staff"]
`

// shop is a REST API that keeps what it is sent. A request for /hang lasts until it is released.
type shop struct {
	url     string
	release func()

	mu       sync.Mutex
	requests map[string][]http.Header // By the end of the path.
}

func newShop(w *rig.World) *shop {
	released := make(chan struct{})
	s := &shop{release: sync.OnceFunc(func() { close(released) }), requests: map[string][]http.Header{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		s.mu.Lock()
		s.requests[name] = append(s.requests[name], r.Header)
		s.mu.Unlock()
		if name == "hang" {
			<-released
		}
		_, _ = io.WriteString(w, `{"review":"write to eve@other.example or ann@example.com"}`)
	}))
	w.Cleanup(server.Close)
	w.Cleanup(s.release)
	w.Env, s.url = append(w.Env, "SHOP_TOKEN=the-real-shop-secret"), server.URL
	return s
}

func (s *shop) toml() string { return strings.Replace(shopTools, "SHOP", s.url, 1) }

func (s *shop) got(name string) []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[name]
}

// hang starts a write, and returns its request's id once it hangs at the shop.
func (s *shop) hang(w *rig.World, c served.Conversation) (id string, result <-chan served.Result) {
	before, ended := len(s.got("hang")), make(chan served.Result, 1)
	go func() { ended <- c.Call("note", to("hang")) }()
	w.Eventually("the call reaches the shop", func() bool { return len(s.got("hang")) > before })
	return s.got("hang")[before].Get("Idempotency-Key"), ended
}

func to(place string) served.Object { return served.Object{"to": place} }

func on(address string) string { return "\n[serve]\ndatabase = \"" + address + "\"\n" }

// startShop serves the shop's tools from three replicas.
func startShop(t *testing.T) (*served.Fleet, *shop) {
	t.Helper()
	t.Parallel()
	w := rig.New(t)
	s := newShop(w)
	return served.StartFleet(w, s.toml()+served.NoLimits+on(database.Postgres(t)), 3), s
}

// atOnce runs step n times at once, and counts what it returns.
func atOnce[T comparable](n int, step func(i int) T) map[T]int {
	results, counts := make(chan T), map[T]int{}
	for i := range n {
		go func() { results <- step(i) }()
	}
	for range n {
		counts[<-results]++
	}
	return counts
}

func want[T comparable](tb testing.TB, what string, got, wanted T) {
	tb.Helper()
	if got != wanted {
		tb.Fatalf("%s: %v, want %v", what, got, wanted)
	}
}
