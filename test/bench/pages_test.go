//go:build bench && linux

package bench

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"

	"porta/internal/audit"
	"porta/internal/state"
	"porta/internal/store"
	"porta/test/browser"
	"porta/test/database"
	"porta/test/model"
	"porta/test/remote"
	"porta/test/rig"
	"porta/test/served"
)

const (
	waitingRequests = 10_000
	pastRuns        = 5000
)

const pagesConfig = `
[tools.refund]
args     = { cents = "int", why = "text" }
command  = ["/bin/true"]
require  = ["args.cents > 0"]
approver = "staff"
[profiles.customer]
tools = ["refund"]
[collections.public]
expires = "1h"
warn    = "3599s"
` + served.NoLimits

// busyDesk is a server with a long past, and the cookie of its owner.
type busyDesk struct {
	*served.Gateway
	cookie string
	// Each of these is one among many.
	request, oldestTrace string
}

func newBusyDesk(w *rig.World, toml, oldestTrace string) *busyDesk {
	d := &busyDesk{oldestTrace: oldestTrace}
	d.Gateway = served.Start(w, toml)
	var all sync.WaitGroup
	for part := range 16 {
		all.Go(func() {
			for account := part; account < waitingRequests/4; account += 16 {
				c := d.Open(fmt.Sprint("A-", account), "customer")
				for cents := range 4 {
					id := c.Call("refund", served.Object{"cents": 1 + cents, "why": strings.Repeat("The line was down. ", 10)}).Is("waiting").Request
					if account == 0 {
						d.request = id
					}
				}
			}
		})
	}
	all.Wait()
	for i := range 1000 {
		w.Write(fmt.Sprintf("articles/%d.md", i), fmt.Sprintf("# Article %d\n\nIts text.\n", i))
	}
	w.Approve(w.Porta("docs", "add", "public", "articles").Exits(75).Line()).OK()
	return d
}

// restart leaves a server that has nothing in its memory, and signs in to it.
func (d *busyDesk) restart() {
	d.Stop()
	d.Gateway = d.Replica()
	tab := browser.Owner(d.Gateway)
	for _, cookie := range browser.Call(tab, network.GetCookies, network.GetCookiesParams{}).Cookies {
		d.cookie += cookie.Name + "=" + cookie.Value + "; "
	}
	tab.Go("/healthz") // Where it asks for nothing more.
}

// night gives the server many runs, and returns the address of the last, a real one of 25 steps. The first has a diff of 50,000 lines.
func (d *busyDesk) night(db *store.DB, codex model.Agent, m *model.Model) string {
	d.Must(db.Update(d.Context(), func(tx *store.Tx) error {
		for i := range pastRuns {
			started := time.Now().Add(-time.Duration(i+1) * time.Minute)
			d.Must(tx.SaveRun(d.Context(), &store.Run{
				ID: state.NewID(), Workspace: d.Workspace, Command: codex.Command("Work."), Started: started, Ended: started, Ending: store.Exited,
			}))
		}
		return nil
	}))
	commands := []string{"seq 50000 > numbers.txt"}
	for i := range 24 {
		commands = append(commands, fmt.Sprintf("seq 10 | tee -a articles/%d.md articles/%d.md; curl -s https://host%[1]d.example.com", i, 100+i))
	}
	m.Play(model.Script{Commands: commands})
	d.Porta(append([]string{"run", "--"}, codex.Command("Work.")...)...).OK()
	return "/runs/" + rig.Decode[[]struct{ ID string }](d.Porta("runs", "--json").OK())[0].ID
}

// longPush returns the address of a request to push 50,000 lines from another workspace.
func (d *busyDesk) longPush() string {
	dir := filepath.Join(d.Home, "pushing")
	d.Write(filepath.Join(dir, "README"), "")
	w := d.In(dir)
	remote.Local(w).AsOrigin()
	w.Run("seq -f 'total += price(cart, %g) // One line of many.' 50000 > cart.go && git add -A && git commit -qm Many && git push")
	return "/requests/" + rig.Decode[[]struct{ ID string }](w.Porta("inbox", "--json", "--tool", "git.push").OK())[0].ID
}

// get times a page, to its last byte.
func (d *busyDesk) get(path string) (body string, took time.Duration) {
	r, err := http.NewRequestWithContext(d.Context(), http.MethodGet, browser.Pages(d.Gateway)+path, nil)
	d.Must(err)
	r.Header.Set("Cookie", d.cookie)
	began := time.Now()
	response, err := d.Client.Transport.RoundTrip(r)
	d.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if d.Must(err); response.StatusCode != http.StatusOK {
		d.Errorf("%s gives %d: %.300s", path, response.StatusCode, content)
	}
	return string(content), time.Since(began)
}

// awaitIndex opens the log for the first time, and looks again until it has all been read.
func (d *busyDesk) awaitIndex() {
	d.restart()
	var slowest time.Duration
	began, before := time.Now(), d.residentMB()
	for body := "has yet to read"; strings.Contains(body, "has yet to read"); time.Sleep(250 * time.Millisecond) {
		var took time.Duration
		body, took = d.get("/log")
		slowest = max(slowest, took)
	}
	fmt.Printf("indexing took %.1f s, %.1f s of CPU and %.0f MB; meanwhile the slowest page took %v\n",
		time.Since(began).Seconds(), d.cpu().Seconds(), d.residentMB()-before, slowest.Round(time.Millisecond))
}

func (d *busyDesk) residentMB() float64 {
	var kB float64
	_, status, _ := strings.Cut(d.Read(fmt.Sprintf("/proc/%d/status", d.Process().Pid)), "VmRSS:")
	_, err := fmt.Sscan(status, &kB)
	d.Must(err)
	return kB / 1000
}

// cpu returns the processor time that the server has used.
func (d *busyDesk) cpu() time.Duration { return processCPU(d.World, d.Process().Pid) }

// A timedPage must say something, so that a quick wrong page does not pass.
type timedPage struct{ name, path, says string }

func (d *busyDesk) pages() []timedPage {
	const nothing = "Nothing matches"
	first, _ := d.get("/log")
	older := regexp.MustCompile(`before=[^"]+`).FindString(first)
	return []timedPage{
		{"inbox", "/inbox", "A-0"},
		{"inbox-of-account", "/inbox?account=A-2000", "A-2000"},
		{"inbox-answered", "/inbox/answered", "Publish"},
		{"request", "/requests/" + d.request, "The line was down."},
		{"account", "/account", "owner"},
		{"desk", "/desk", "Quota reached"},
		{"desk-30-days", "/desk?days=30", "Article"},
		{"log", "/log", "refund"},
		{"log-older", "/log?" + older, "refund"},
		{"log-account", "/log?account=A-4321", "A-4321</bdi>"},
		{"log-tool", "/log?tool=balance", "balance</bdi>"},
		{"log-decision", "/log?show=refuse", "router.account"},
		{"log-trace", "/log?q=" + d.oldestTrace, d.oldestTrace + "</bdi>"},
		{"log-common-text", "/log?q=my+router", "it only reads"},
		{"log-rare-text", "/log?q=w3000+router", "&#34;my router"},
		{"log-all-filters", "/log?q=router&account=A-4321&tool=search&show=allow&to=" + time.Now().AddDate(0, 0, -15).Format(time.DateOnly), "A-4321</bdi>"},
		{"log-no-account", "/log?account=nobody", nothing},
		{"log-no-tool", "/log?tool=nothing", nothing},
		{"log-no-trace", "/log?q=" + audit.NewTraceID(), nothing},
		{"log-no-text", "/log?q=unheard", nothing},
		{"log-no-combination", "/log?q=reads&tool=search&show=refuse", nothing}, // Each is everywhere, and never together.
	}
}

// time reports the median of each page.
func (d *busyDesk) time(b *testing.B, pages []timedPage) {
	const tenth = time.Millisecond / 10
	for _, page := range pages {
		took, wrong, before := make([]time.Duration, 11), false, d.cpu()
		for i := range took {
			var body string
			if body, took[i] = d.get(page.path); !strings.Contains(body, page.says) {
				wrong = true
			}
		}
		if wrong {
			b.Errorf("%s does not say %q", page.path, page.says)
		}
		slices.Sort(took)
		median := took[len(took)/2]
		b.ReportMetric(median.Seconds()*1000, page.name+"-ms")
		fmt.Printf("%-20s fastest %-8v median %-8v slowest %-8v server's CPU %v\n", page.name,
			took[0].Round(tenth), median.Round(tenth), took[len(took)-1].Round(tenth), ((d.cpu() - before) / time.Duration(len(took))).Round(tenth))
	}
	exported, took := d.get("/log.csv?show=refuse")
	fmt.Printf("the export of %d refusals took %.1f s\n", strings.Count(exported, "\n")-1, took.Seconds())
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPages serves each page with a million lines in the log and 10,000 requests waiting. Run it with -benchtime 1x.
func BenchmarkPages(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) {
		w, db := withLongLog(b)
		defer db.Close()
		codex, m := model.Codex(b), model.New(b, model.Script{})
		w.Env = append(w.Env, codex.KeyVar+"="+model.Key)
		d := newBusyDesk(w, pagesConfig+codex.Config(m), longLog.oldestTrace)
		run, push := d.night(db, codex, m), d.longPush()
		d.awaitIndex()
		d.time(b, append(d.pages(),
			timedPage{"runs", "/runs", "Work."},
			timedPage{"run", run, "25 steps"},
			timedPage{"step", run + "/steps/2", "+10"},
			timedPage{"step-50000-lines", run + "/steps/1?page=34", "+50000"},
			timedPage{"push-50000-lines", push + "?page=17", "price(cart, 25000)"},
			timedPage{"undo", run + "/undo/2", "23 later steps"},
		))
	})
	b.Run("postgres", func(b *testing.B) {
		w, address := rig.New(b), database.Postgres(b)
		db, err := store.OpenPostgres(b.Context(), address)
		w.Must(err)
		defer db.Close()
		d := newBusyDesk(w, fmt.Sprintf("[serve]\ndatabase = %q\n", address)+pagesConfig, fillLog(w, db))
		d.awaitIndex()
		d.time(b, d.pages())
	})
}
