//go:build linux

package limits

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"porta/test/browser"
	"porta/test/rig"
	"porta/test/served"
)

// flood is a script that puts a query to a run's door so many times, each with its number in place of #.
func flood(times int, query string) string {
	return fmt.Sprintf(`perl -MIO::Socket::UNIX -e 'for $n (1..%d) {
		$door = IO::Socket::UNIX->new("/run/porta/door.sock") or die; print $door q(%s) =~ s/#/$n/r; $last = <$door> } print $last'`, times, query)
}

// refusals returns the lines of the log, and the number of refusals that they stand for.
func refusals(w *rig.World) (lines, refused int) {
	for line := range strings.Lines(w.Porta("log", "--json").OK().Stdout) {
		var e struct{ Event, Detail string }
		w.Must(json.Unmarshal([]byte(line), &e))
		count, _, folded := strings.Cut(e.Detail, " more were refused")
		if lines++; folded {
			n, err := strconv.Atoi(count)
			w.Must(err)
			refused += n
		} else if e.Event == "call.refused" {
			refused++
		}
	}
	return lines, refused
}

func TestARunsFloodStopsAtItsAllowance(t *testing.T) {
	t.Parallel()
	const (
		times = 100
		fit   = 16 // In 64 KiB.
		tools = "[tools.look]\neffect = 'read'\ncommand = ['/bin/true']\n[tools.send]\nargs = { file = 'file' }\ncommand = ['/bin/true', '{args.file}']\n"
	)
	for name, query := range map[string]string{
		"refusals":  `{"verb":"call","subject":"unknown#"}`,
		"reads":     `{"verb":"call","subject":"look"}`,
		"questions": `{"verb":"ask","subject":"Question #?"}`,
		"requests":  `{"verb":"call","subject":"send","args":[{"name":"file","file":"#","value":""}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.Trust(tools + "[ceilings]\nstored_per_day = '64KiB'\n")
			w.Run(flood(times, query)+"; echo true > .envrc; porta call look").Fails().Says("stored_per_day", "fewer or smaller")
			if lines, refused := refusals(w); lines > fit+15 || refused < times-fit-1 || refused > times+1 {
				t.Errorf("the log has %d lines, which tell of %d refusals", lines, refused)
			}
			w.Porta("log", "--event", "alert").Says("stored_per_day")
			w.Porta("inbox").Says("Write back 1 file")
			w.Porta("log", "verify").OK()
			w.Run("porta call look; porta call look").Fails().Says("stored_per_day") // The next run finds it spent.

			control := rig.New(t)
			control.Trust(tools)
			control.Run(flood(times, query) + "; porta call look").OK()
			if lines, _ := refusals(control); lines < times {
				t.Errorf("under the default allowance the log has %d lines", lines)
			}
		})
	}
}

func TestAConversationsFloodStopsAtItsAllowance(t *testing.T) {
	t.Parallel()
	const (
		times  = 200
		config = `
[mcp.backend]
url = "%[1]s/mcp"
[apis.backend]
url    = "%[1]s"
secret = { env = "KEY" }
allow  = ["GET /**"]
[tools.fill]
mcp    = "backend"
effect = "read"
[tools.save]
args    = { text = "text" }
command = ["/bin/true"]
effect  = "write"
trusted = true
[profiles.customer]
tools = ["fill", "save"]
apis  = ["backend"]
[limits]
stored_per_day = %[2]q
rate           = %[3]q
`
	)
	long := strings.Repeat("x", 16*kib)
	for name, kind := range map[string]struct {
		rate string
		send func(*served.Gateway, served.Conversation) served.Reply
	}{
		"refusals by the rate": {"1/day", func(_ *served.Gateway, c served.Conversation) served.Reply {
			return c.Call("fill", served.Object{}).Reply
		}},
		"reads with kept results": {"none", func(_ *served.Gateway, c served.Conversation) served.Reply {
			return c.Call("fill", served.Object{"n": len(long)}).Reply
		}},
		"allowed writes": {"none", func(g *served.Gateway, c served.Conversation) served.Reply {
			return g.Do(c.Agent, "POST", "/v1/calls", served.Object{"name": "save", "arguments": served.Object{"text": long}})
		}},
		"requests to an API": {"none", func(g *served.Gateway, c served.Conversation) served.Reply {
			return g.Do(c.Agent, "GET", "/v1/apis/backend/any", nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// grown floods a new gateway, and returns how much its database has grown.
			grown := func(allowance string) (bytes int64, last served.Reply) {
				w := rig.New(t)
				w.Env = append(w.Env, "KEY=the-real-key")
				g := served.Start(w, fmt.Sprintf(config, Backend(w), allowance, kind.rate))
				c, other := g.Open("A-1", "customer"), g.Open("A-2", "customer")
				first := c.CallAs("first", "save", served.Object{"text": "first"}).Is("done")
				g.Stop()
				bytes, g = -databaseSize(w), g.Replica()
				for range times {
					last = kind.send(g, c.At(g))
				}
				other.At(g).Call("fill", served.Object{}).Is("done")
				if again := c.At(g).CallAs("first", "save", served.Object{}).Is("done"); again.TraceID != first.TraceID {
					t.Errorf("a repeat gets %s", again.Reply.Body)
				}
				g.Stop()
				return bytes + databaseSize(w), last
			}
			bounded, last := grown("32KiB")
			if unbounded, _ := grown("none"); bounded > 64*kib || unbounded <= 64*kib || !strings.Contains(last.Body, "stored_per_day") {
				t.Errorf("it grew by %d bytes, and by %d with no limit; the last reply is %.300s", bounded, unbounded, last.Body)
			}
		})
	}
}

// databaseSize is that of a server which has stopped.
func databaseSize(w *rig.World) (bytes int64) {
	files, err := filepath.Glob(w.State() + "/*.db*")
	w.Must(err)
	for _, file := range files {
		info, err := os.Stat(file)
		w.Must(err)
		bytes += info.Size()
	}
	return bytes
}

func TestAFloodOfQuestionsBuriesNoRequest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	mail, _ := w.MailTool()
	g := served.Start(w, mail)
	const send = "; porta call send_mail to=team@example.com subject=Urgent body=now"
	result := w.Run(flood(1001, `{"verb":"ask","subject":"Question #?"}`) + send).Exits(75).Says("limit of 1000 open requests")
	id := result.Stdout[strings.LastIndexByte(result.Line(), '\n')+1 : len(result.Line())]

	listing := w.Porta("inbox").OK().Line()
	if last := strings.Fields(listing[strings.LastIndexByte(listing, '\n'):]); last[0] != "1" || last[1] != "send_mail" || last[3] != id {
		t.Errorf("the inbox ends with %q", last)
	}
	w.Porta("inbox", "--tool", "send_mail").OK().Says(id).Omits("Question")
	w.Porta("inbox", "--account", "A-1").OK().Omits(id)

	tab := browser.Owner(g).Go("/inbox").Says("Question 1?").Omits("Urgent").Check("piles")
	tab.Follow("#piles li:first-child a").Says("Urgent").Omits("Question 1?")
}

// receiver keeps the bodies that are posted to it.
type receiver struct {
	mu     sync.Mutex
	bodies strings.Builder
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(&r.bodies, "\n--\n%s", body)
}

func (r *receiver) got() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies.String()
}

func TestAFloodOfNoticesBuriesNoRequest(t *testing.T) {
	t.Parallel()
	const times, hourly = 60, 30
	w := rig.New(t)
	var phone, webhook receiver
	var config strings.Builder
	config.WriteString("[tools.refund]\nargs = { cents = 'int' }\ncommand = ['/bin/true']\napprover = 'staff'\n[profiles.customer]\ntools = ['refund']\n" + served.NoLimits)
	for key, to := range map[string]*receiver{"ntfy": &phone, "webhook": &webhook} {
		server := httptest.NewServer(to)
		t.Cleanup(server.Close)
		fmt.Fprintf(&config, "[[notify]]\non = ['alert', 'request.waiting']\n%s = '%s/topic'\n", key, server.URL)
	}
	g := served.Start(w, config.String())
	flooder := g.Open("A-1", "customer")
	for cents := range times {
		flooder.Call("refund", served.Object{"cents": cents}).Is("waiting")
	}
	id := g.Open("A-2", "customer").Call("refund", served.Object{"cents": 1}).Is("waiting").Request
	w.Eventually("both receivers hear of the other account's request", func() bool {
		return strings.Contains(phone.got(), id) && strings.Contains(webhook.got(), id)
	})
	// Each also gets that request and the alert. The webhook, whose limit is far higher, is the control.
	for r, want := range map[*receiver]int{&phone: hourly + 2, &webhook: times + 2} {
		if got := strings.Count(r.got(), "\n--\n"); got != want || !strings.Contains(r.got(), "the inbox has them all") {
			t.Errorf("%d notices came, want %d with one alert: %.300s", got, want, r.got())
		}
	}
	if listed := served.Decode[[]rig.Request](g.Do(g.Staff, "GET", "/v1/requests?account=A-2", nil)); len(listed) != 1 || len(g.Requests(g.Staff)) != times+1 {
		t.Errorf("the other account has %v", listed)
	}
}
