package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

const shopSecret = "the-real-shop-secret"

const shopTools = `
[apis.shop]
url    = "SHOP/api"
secret = { env = "SHOP_TOKEN" }

[tools.stock]
http    = { api = "shop", method = "GET", path = "/stock" }
effect  = "read"
trusted = true
[tools.reviews]
http   = { api = "shop", method = "GET", path = "/items/{args.item}/reviews" }
args   = { item = "line", words = "line" }
effect = "read"
[tools.note]
http     = { api = "shop", method = "POST", path = "/accounts/{caller.account}/{args.to}" }
args     = { to = "line", count = "int" }
effect   = "write"
trusted  = true
approver = "customer"
confirm  = "Leave a note?"
[tools.order]
http     = { api = "shop", method = "POST", path = "/orders" }
approver = "customer"
confirm  = "Order it?"
[tools.discount]
http     = { api = "shop", method = "POST", path = "/discounts" }
approver = "staff"
[tools.close]
http = { api = "shop", method = "POST", path = "/closures" }

[profiles.customer]
tools = ["stock", "reviews", "note", "order", "discount", "close"]
[profiles.guest]
tools = ["stock"]
`

// shop is a gateway before a REST API, which by the end of a path hangs, drops the connection or echoes its credential.
type shop struct {
	*served.Gateway
	toml    string
	release func() // Lets the requests that hang go on.

	mu       sync.Mutex
	requests []shopRequest
}

type shopRequest struct{ target, body, key, authorization string }

func newShop(t *testing.T, more string) *shop {
	t.Helper()
	released := make(chan struct{})
	s := &shop{release: sync.OnceFunc(func() { close(released) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, shopRequest{r.Method + " " + r.RequestURI, string(body), r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization")})
		s.mu.Unlock()
		switch r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:] {
		case "hang":
			<-released
		case "drop":
			panic(http.ErrAbortHandler)
		case "echo":
			http.Error(w, r.Header.Get("Authorization"), http.StatusBadRequest)
			return
		case "flood":
			_, _ = w.Write([]byte(strings.Repeat("a", 5<<20)))
		}
		_, _ = io.WriteString(w, `{"shop":"ok"}`)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(s.release)
	w := rig.New(t)
	w.Env = append(w.Env, "SHOP_TOKEN="+shopSecret)
	s.toml = strings.Replace(shopTools, "SHOP/", server.URL+"/", 1) + more
	s.Gateway = served.Start(w, s.toml)
	return s
}

// onEachDatabase runs a test on a shop that keeps its state in SQLite, and on one that keeps it in PostgreSQL.
func onEachDatabase(t *testing.T, more string, test func(*testing.T, *shop)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newShop(t, more))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newShop(t, more+"\n[serve]\ndatabase = \""+database.Postgres(t)+"\"\n"))
	})
}

// got returns the requests whose method and target end in suffix.
func (s *shop) got(suffix string) []shopRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r shopRequest) bool { return !strings.HasSuffix(r.target, suffix) })
}

func (s *shop) wantGot(suffix string, want int) {
	s.Helper()
	if got := s.got(suffix); len(got) != want {
		s.Fatalf("the shop got %d requests for %q, want %d: %v", len(got), suffix, want, got)
	}
}

// hang starts a write that hangs at the shop, and returns once it is there.
func (s *shop) hang(c served.Conversation, id string) <-chan served.Result {
	before, result := len(s.got("/hang")), make(chan served.Result, 1)
	go func() { result <- c.CallAs(id, "note", noteTo("hang")) }()
	s.Eventually("the call reaches the shop", func() bool { return len(s.got("/hang")) > before })
	return result
}

func (s *shop) waitToSay(text string) {
	s.Helper()
	s.Eventually("porta serve says "+text, func() bool { return strings.Contains(s.Messages(), text) })
}

func noteTo(place string) served.Object { return served.Object{"to": place, "count": 1} }

func reviewsOf(item string) served.Object { return served.Object{"item": item, "words": "a&b=c"} }

// atOnce runs step n times at once, and counts what it returns.
func atOnce[T comparable](n int, step func(i int) T) map[T]int {
	var (
		all    sync.WaitGroup
		mu     sync.Mutex
		counts = map[T]int{}
	)
	for i := range n {
		all.Go(func() {
			result := step(i)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
		})
	}
	all.Wait()
	return counts
}
