package replicas

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func becomes(g *served.Gateway, status int, why string) {
	g.Helper()
	g.Eventually(fmt.Sprint("/readyz says ", status, why), func() bool {
		reply := g.Do("", "GET", "/readyz", nil)
		return reply.Status == status && strings.Contains(reply.Body, why)
	})
	g.Do("", "GET", "/healthz", nil).Is(http.StatusOK)
}

func TestReadinessFollowsTheDatabaseTrustAndShutdown(t *testing.T) {
	t.Parallel()
	w, postgres := rig.New(t), database.NewServer(t)
	s := shop.Open(w)
	toml := s.TOML + served.NoLimits + on(postgres.Address) + "linger = '1h'\n"
	g := served.Start(w, toml)
	g.Do("", "GET", "/readyz", nil).Is(http.StatusOK)
	c := g.Open("A-1", "member")
	_, result := hang(s, c)

	postgres.Crash()
	becomes(g, http.StatusServiceUnavailable, "database")
	w.Must(postgres.Start())
	becomes(g, http.StatusOK, "")
	w.Write("porta.toml", toml+"expires = '1h'\n")
	becomes(g, http.StatusServiceUnavailable, "not trusted")
	w.Write("porta.toml", toml)
	becomes(g, http.StatusOK, "")

	w.Must(g.Process().Signal(syscall.SIGTERM))
	becomes(g, http.StatusServiceUnavailable, "stopping")
	w.Eventually("it still serves", func() bool { return c.Call("stock", nil).State == "done" })
	s.Release()
	(<-result).Is("done")
}

func TestTraceContextReachesTheTools(t *testing.T) {
	t.Parallel()
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	w := rig.New(t)
	s := shop.Open(w)
	g := served.Start(w, s.TOML+"canaries = ['KESTREL-7731-ONYX']\n"+serveMCP(w, map[string]func(context.Context, *sdk.CallToolRequest) string{
		"echo": func(_ context.Context, r *sdk.CallToolRequest) string {
			return fmt.Sprint(r.Extra.Header.Get("Traceparent"), " ", r.Params.Meta["traceparent"], " ", r.Params.Meta["tracestate"])
		},
	})+"[tools.echo]\nmcp = 'backend'\neffect = 'read'\n[profiles.other]\ntools = ['echo', 'memo', 'refund']\n"+served.NoLimits)
	c := g.Open("A-1", "other")
	for i, step := range []struct{ parent, state, passed string }{
		{parent, "vendor=1", parent + " vendor=1"}, {parent, "vendor=KESTREL-7731-ONYX", parent + " "}, {"private", "vendor=1", " "},
	} {
		served.ResultOf(g.Do(c.Agent, "POST", "/v1/calls", served.Object{"name": "memo", "arguments": to("desk")},
			"Traceparent", step.parent, "Tracestate", step.state)).Is("done")
		want(t, "what was passed on", s.Got("desk")[i].Get("Traceparent")+" "+s.Got("desk")[i].Get("Tracestate"), step.passed)
	}
	refund := w.Show(c.Call("refund", served.Object{"cents": 600}).Is("waiting").Request)
	g.Do(g.Staff, "POST", "/v1/requests/"+refund.ID+"/approve", served.Object{"hash": refund.Hash}, "Traceparent", parent).Is(http.StatusOK)
	want(t, "an approval's context", s.Got("refund")[0].Get("Traceparent"), parent)

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","_meta":{%s}}}`
	g.Do(c.Agent, "POST", "/mcp", fmt.Sprintf(call, ""), "Traceparent", parent, "Tracestate", "a=1").Is(http.StatusOK, parent+" "+parent+" a=1")
	g.Do(c.Agent, "POST", "/mcp", fmt.Sprintf(call, `"traceparent":"`+parent+`","tracestate":"b=2"`)).Is(http.StatusOK, parent+" "+parent+" b=2")
	g.Stop()
	want(t, "lines of the access log that have it", strings.Count(g.AccessLog(), `"traceparent":"`+parent+`"}`), 4)
	want(t, "malformed ones", strings.Count(g.AccessLog(), "private"), 0)
}

func TestMessagesCanBeJSON(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Trust(shop.Open(w).TOML)
	serve, log := w.Command("porta", "serve", "--log-json", "--listen", "127.0.0.1:0"), filepath.Join(w.Dir, "log")
	file, err := os.Create(log)
	w.Must(err)
	defer file.Close()
	serve.Stderr = file
	w.Must(serve.Start())
	w.Eventually("it serves", func() bool { return strings.Contains(w.Read(log), `"level":"info","message":"serving http`) })
	w.Write("porta.toml", "")
	w.Eventually("it complains", func() bool { return strings.Contains(w.Read(log), `"level":"error"`) })
	w.Must(serve.Process.Signal(syscall.SIGTERM))
	w.Must(serve.Wait())
	for line := range strings.Lines(w.Read(log)) {
		var fields map[string]string
		w.Must(json.Unmarshal([]byte(line), &fields))
		want(t, "the length of a trace id", len(fields["trace_id"]), 32)
	}
}

func TestAFullServerRefusesAtOnceAndRecovers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	g := served.Start(w, shop.Open(w).TOML+served.NoLimits)
	// stall announces seven bodies of 8 MiB, and sends none.
	var stalled []net.Conn
	stall := func(c served.Conversation) {
		for range 7 {
			conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
			w.Must(err)
			stalled = append(stalled, conn)
			fmt.Fprintf(conn, "POST /v1/calls HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", c.Agent, 8<<20)
		}
		w.Eventually("they are in hand", func() bool { return g.Metric("porta_load_bytes") > float64(len(stalled)*8<<20) })
	}
	large := `{"name":"stock"}` + strings.Repeat(" ", 8<<20-100)
	// send asks leave to send its body, so that a refusal is not lost to a broken pipe.
	send := func(c served.Conversation, body io.Reader) (statusAndRetry string) {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/v1/calls", body)
		r.Header = http.Header{"Authorization": {"Bearer " + c.Agent}, "Expect": {"100-continue"}}
		response, err := (&http.Transport{ExpectContinueTimeout: time.Minute, DisableKeepAlives: true}).RoundTrip(r)
		w.Must(err)
		w.Must(response.Body.Close())
		return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After")))
	}
	hog, other := g.Open("A-1", "member"), g.Open("A-2", "member")
	stall(hog)
	want(t, "past a token's share", send(hog, strings.NewReader(large)), "503 1")
	want(t, "another token's, of unknown length", send(other, io.MultiReader(strings.NewReader(large))), "200")
	hog.Call("stock", nil).Is("done")

	for _, conn := range stalled {
		conn.Close()
	}
	w.Eventually("nothing is in hand but this look", func() bool { return g.Metric("porta_load_bytes") == 32<<10 })
	want(t, "afterwards", send(hog, strings.NewReader(large)), "200")
}

func TestTheManualsConfigurationAndMetricsExist(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	manual := w.Read(filepath.Join(rig.Repository(), "docs/reference/operating.md"))
	w.Write("porta.toml", regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(manual)[1])
	w.Porta("check").OK()

	g := served.Start(w, shop.Open(w).TOML+on(database.Postgres(t)))
	g.Open("A-1", "member").Call("stock", nil).Is("done")
	metrics := g.Do(g.Staff, "GET", "/metrics", nil).Is(http.StatusOK)
	for _, name := range regexp.MustCompile("`((porta|go|process)_\\w+)`").FindAllStringSubmatch(manual, -1) {
		metrics.Is(http.StatusOK, "# TYPE "+name[1]+" ")
	}
}
