package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func TestReloadDropsNoCall(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c, guest := s.Open("A-1", "customer"), s.Open("A-2", "guest")
	inFlight := s.hang(c, "slow")
	var (
		calling sync.WaitGroup
		enough  atomic.Bool
	)
	calling.Go(func() {
		for !enough.Load() {
			if result := guest.Call("stock", nil); result.State != "done" {
				t.Errorf("a call was dropped: %s", result.Reply.Body)
			}
		}
	})
	guest.Call("reviews", shop.ReviewsOf("lamp")).Is("refused", "profile")
	s.Trust(strings.Replace(s.toml, `tools = ["stock"]`, `tools = ["stock", "reviews"]`, 1))
	guest.Call("reviews", shop.ReviewsOf("lamp")).Is("done")
	s.Must(s.Process().Signal(syscall.SIGHUP))
	s.Eventually("it reloads again", func() bool { return strings.Count(s.Messages(), "reloaded") == 2 })
	enough.Store(true)
	calling.Wait()
	s.Release()
	(<-inFlight).Is("done")
}

func TestABadConfigurationIsRefusedAndTheOldStays(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	guest := s.Open("A-1", "guest")
	wider := strings.Replace(s.toml, `tools = ["stock"]`, `tools = ["stock", "close"]`, 1)
	for fault, toml := range map[string]string{
		"unknown key":       wider + "rat = 1\n",
		`expected "refuse"`: wider + "[[tests]]\nprofile = \"guest\"\ntool = \"close\"\nexpect = \"refuse\"\n",
	} {
		s.Write("porta.toml", toml)
		s.Porta("trust", "--yes").Exits(2)
		guest.Call("stock", nil).Is("done")
		guest.Call("close", nil).Is("refused", "profile")
		s.waitToSay(fault)
	}
}

func TestNothingExecutesWhileAChangeAwaitsTrust(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c := s.Open("A-1", "customer")
	order := c.Call("order", nil).Is("waiting")
	const overMCP = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"order"}}`
	s.Do(c.Agent, "POST", "/mcp", overMCP).Is(http.StatusOK, `"waiting"`)
	s.Write("porta.toml", s.toml+"burst = 99\n")
	s.Do(c.Agent, "POST", "/mcp", overMCP).Is(http.StatusOK, `"rule":"trust"`)
	c.Call("stock", nil).Is("refused", "trust")
	s.Answer(c.Confirm, order.Request, "approve").Is(http.StatusServiceUnavailable, "porta trust")
	s.Do(s.App, "POST", "/v1/conversations", served.Object{"account": "A-2", "profile": "guest"}).Is(http.StatusServiceUnavailable)
	s.Do(s.Staff, "GET", "/metrics", nil).Is(http.StatusOK, "porta_config_untrusted 1")
	s.wantGot("", 0)
	s.Porta("serve").Exits(2).Says("not trusted")

	s.Porta("trust", "--yes").OK()
	s.Answer(c.Confirm, order.Request, "approve").Is(http.StatusOK, `"state":"done"`)
}

func TestAWorkspaceHasOneServerOnSQLite(t *testing.T) {
	t.Parallel()
	newShop(t, "").Porta("serve", "--listen", "127.0.0.1:0").Exits(1).Says("already being served")
}

func TestShutdownLetsCallsFinish(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c := s.Open("A-1", "customer")
	order, polled := c.Call("order", nil).Is("waiting"), make(chan served.Reply, 1)
	go func() { polled <- s.Do(c.Agent, "GET", "/v1/outcomes/"+order.Request+"?wait=60", nil) }()
	inFlight := s.hang(c, "slow")
	code := make(chan int, 1)
	go func() { code <- s.Stop() }()
	s.Eventually("it takes no more", func() bool { return s.Do("", "GET", "/healthz", nil).Status == 0 })
	s.Release()
	(<-inFlight).Is("done")
	if reply := <-polled; reply.Status != 0 { // Else it came too late to be taken.
		served.ResultOf(reply).Is("waiting")
	}
	if code := <-code; code != 0 {
		t.Errorf("it exited with %d", code)
	}
}

func TestTheGatewayTellsNothingOfItsClients(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c := s.Open("private-account", "customer")
	call := c.Call("private-tool", served.Object{"private": "argument"}).Is("refused")
	c.Call("stock", nil).Is("done")
	s.Do(c.Confirm, "GET", "/v1/requests/private-id?private=query", nil, "User-Agent", "private-header").Is(http.StatusNotFound)
	s.Do("private-token", "PRIVATE", "/private-path", "private-body").Is(http.StatusNotFound)
	s.Do(s.App, "POST", "/v1/conversations", strings.Repeat(" ", 1<<20+1)).Is(http.StatusRequestEntityTooLarge)
	s.Do(s.App, "PUT", "/v1/conversations", nil).Is(http.StatusMethodNotAllowed)
	s.Do("", "GET", "/healthz", nil).Is(http.StatusOK)
	s.Do("", "GET", "/healthz", nil, "Host", "private.example").Is(http.StatusForbidden)
	s.Do(c.Agent, "POST", "/mcp", "{}", "Origin", "https://private.example").Is(http.StatusForbidden)
	metrics := s.Do(s.Staff, "GET", "/metrics", nil).Is(http.StatusOK,
		`porta_calls_total{tool="stock",state="done",rule=""} 1`, `porta_calls_total{tool="",state="refused",rule="profile"} 1`,
		`porta_http_request_duration_seconds_count{route="POST /v1/calls"} 2`, "porta_conversations_open 1").Body
	s.Stop()

	log := s.AccessLog()
	if told := strings.ToLower(log + metrics); strings.Contains(told, "private") || strings.Contains(told, "127.0.0.1") {
		t.Errorf("the access log or the metrics tell of a client:\n%s", told)
	}
	if !strings.Contains(log, `"trace_id":"`+call.TraceID+`","route":"POST /v1/calls","status":200`) || strings.Count(log, `"trace_id"`) != 11 {
		t.Errorf("the access log lacks a line:\n%s", log)
	}
	s.Porta("log", "--json").OK().Says(call.TraceID)
}

func TestPlainHTTPIsForLoopback(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Porta("serve", "--listen", ":8420").Exits(2).Says("in the clear")
	w.Write("porta.toml", "[serve]\nlisten = \"0.0.0.0:8420\"\n")
	w.Porta("check").Exits(2).Says("in the clear", "proxies")
	w.Write("porta.toml", "[serve]\nlisten = \"0.0.0.0:8420\"\nproxies = [\"10.0.0.5\"]\ndatabase = \"postgres://u:hunter2@db/porta?password=hunter2\"\n")
	w.Porta("trust", "--yes").OK().Says("believes the forwarded headers of 10.0.0.5", "db/porta").Omits("hunter2")
}

func TestAFileThatGoesAfterBeingUnreadableAwaitsTrust(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	guest := s.Open("A-1", "guest")
	s.Write("large.toml", strings.Repeat("#\n", 1<<20))
	s.Must(os.Rename(s.Path("large.toml"), s.Path("porta.toml")))
	guest.Call("stock", nil).Is("done")
	s.Must(os.Remove(s.Path("porta.toml")))
	guest.Call("stock", nil).Is("refused", "trust")
}

func TestAWorktreesServerWatchesTheFileThatGovernsIt(t *testing.T) {
	t.Parallel()
	const toml = "[tools.ping]\neffect = \"read\"\ncommand = [\"/bin/true\"]\n[profiles.guest]\ntools = [\"ping\"]\n"
	w := rig.New(t).Repo()
	linked := filepath.Join(w.Home, "linked")
	w.Exec("git", "worktree", "add", "-q", linked).OK()
	g := served.Start(w, toml)
	g.Stop()
	g.World = w.In(linked)
	guest := g.Replica().Open("A-1", "guest")
	guest.Call("ping", nil).Is("done")
	w.Write("porta.toml", toml+"# Changed.\n")
	guest.Call("ping", nil).Is("refused", "trust")
	w.Write("porta.toml", toml)
	guest.Call("ping", nil).Is("done")
}
