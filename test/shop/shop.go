// Package shop is a REST API for a gateway to stand before, and the porta.toml that makes tools of it.
package shop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"

	"porta/test/rig"
	"porta/test/served"
)

// Secret is the shop's credential, which a World has as SHOP_TOKEN.
const Secret = "the-real-shop-secret"

const tools = `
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
[tools.memo]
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
tools = ["stock", "reviews", "note", "order", "discount", "close"]
[profiles.guest]
tools = ["stock"]
[profiles.member]
tools       = ["stock", "reviews", "memo", "reboot", "refund", "search"]
collections = ["public"]

[collections.public]
owners = ["staff"]
`

// Shop keeps what it is sent. By the end of a path it hangs, drops the connection, echoes its credential or floods.
type Shop struct {
	Address string
	// TOML is the configuration of its tools.
	TOML string
	// Release lets the requests that hang go on.
	Release func()

	world    *rig.World
	mu       sync.Mutex
	requests []Request
}

// Request is one that the shop got. Target is its method and URL.
type Request struct {
	http.Header
	Target, Body string
}

// Key is the id of porta's request.
func (r Request) Key() string { return r.Get("Idempotency-Key") }

// Open starts a shop, until the test ends.
func Open(w *rig.World) *Shop {
	released := make(chan struct{})
	s := &Shop{world: w, Release: sync.OnceFunc(func() { close(released) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Header, r.Method + " " + r.RequestURI, string(body)})
		s.mu.Unlock()
		reply := `{"shop":"ok"}`
		switch path.Base(r.URL.Path) {
		case "hang":
			<-released
		case "drop":
			panic(http.ErrAbortHandler)
		case "echo":
			w.WriteHeader(http.StatusBadRequest)
			reply = r.Header.Get("Authorization")
		case "flood":
			reply = strings.Repeat("a", 5<<20)
		case "reviews":
			reply = `{"shop":"ok","review":"write to eve@other.example or ann@example.com"}`
		}
		_, _ = io.WriteString(w, reply)
	}))
	w.Cleanup(server.Close)
	w.Cleanup(s.Release)
	w.Env = append(w.Env, "SHOP_TOKEN="+Secret)
	s.Address, s.TOML = server.URL, strings.Replace(tools, "SHOP/", server.URL+"/", 1)
	return s
}

// Got returns the requests whose Target ends in suffix.
func (s *Shop) Got(suffix string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !strings.HasSuffix(r.Target, suffix) })
}

// Hang starts a write to the place "hang", and returns its request's id once it is at the shop.
func (s *Shop) Hang(write func() served.Result) (id string, result <-chan served.Result) {
	before, ended := len(s.Got("/hang")), make(chan served.Result, 1)
	go func() { ended <- write() }()
	s.world.Eventually("the call reaches the shop", func() bool { return len(s.Got("/hang")) > before })
	return s.Got("/hang")[before].Key(), ended
}

// ReviewsOf returns arguments for the tool reviews, whose result taints a conversation.
func ReviewsOf(item string) served.Object { return served.Object{"item": item, "words": "a&b=c"} }
