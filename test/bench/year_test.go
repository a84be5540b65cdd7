//go:build bench && linux

package bench

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/history"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/state"
	"porta/internal/store"
	"porta/test/rig"
	"porta/test/served"
)

var logLines = flag.Int("log.lines", 1_000_000, "the number of lines in a long log")

const (
	day          = 24 * time.Hour
	runsANight   = 10
	runsAYear    = 365 * runsANight
	undoableRuns = 30 * runsANight // Older checkpoints are pruned.
	pastRequests = 5000
	accounts     = 5000
)

// longLog is a database that holds only a long log. It is written once, and copied for each benchmark.
var longLog struct{ database, workspace, oldestTrace string }

// lasting is a benchmark whose files stay until all have ended.
type lasting struct{ *testing.B }

func (lasting) Cleanup(func()) {}

// withLongLog returns a new machine with a long log, and its database.
func withLongLog(b *testing.B) (*rig.World, *store.DB) {
	b.Helper()
	if longLog.oldestTrace == "" {
		w := rig.New(lasting{b})
		longLog.database, longLog.workspace = filepath.Join(w.Dir, "log.db"), w.Workspace
		db, err := store.OpenSQLite(b.Context(), longLog.database)
		w.Must(err)
		oldest := fillLog(w, db)
		w.Must(db.Close())
		longLog.oldestTrace = oldest
	}
	w := rig.New(b).In(longLog.workspace) // Each line names its workspace.
	path := state.Dir(w.State()).Database()
	w.Must(errors.Join(os.RemoveAll(w.Workspace), os.Mkdir(w.Workspace, 0o755), os.MkdirAll(w.State(), 0o700)))
	w.Exec("cp", longLog.database, path).OK()
	w.Exec("sync", path).OK()
	db, err := store.OpenSQLite(b.Context(), path)
	w.Must(err)
	return w, db
}

// fillLog writes a month of calls, of which a tenth were refused.
func fillLog(w *rig.World, db *store.DB) (oldestTrace string) {
	const month, batch = 30 * day, 10_000
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-month)
	tools := []string{"search", "search", "list_routers", "balance", "read_notice", "open_ticket", "reboot_router"}
	word := func() string { return fmt.Sprint("w", int(random.ExpFloat64()*500)) }
	var events []audit.Event
	for i := range *logLines {
		e := audit.Event{
			Time: start.Add(month / time.Duration(*logLines) * time.Duration(i)), TraceID: audit.NewTraceID(), Workspace: w.Workspace,
			Kind: audit.CallAllowed, Decision: policy.Allow, Rule: "effect", Detail: "it only reads",
			Account: fmt.Sprint("A-", random.IntN(accounts)), Tool: tools[random.IntN(len(tools))],
		}
		call := audit.Call{Profile: "customer", Conversation: fmt.Sprintf("c%025d", i/8), Size: 40, Digest: audit.NewTraceID()}
		call.Excerpt = fmt.Sprintf(`{"query":"my router %s %s %s"}`, word(), word(), word())
		if random.IntN(10) == 0 {
			e.Kind, e.Decision, e.Rule, e.Detail = audit.CallRefused, policy.Refuse, "require", "the rule `router.account == caller.account` does not hold"
			call.Checks = []policy.Check{{Rule: "require", Source: "router.account == caller.account", Values: []string{`router.account = "A-2"`}, Result: "false"}}
		}
		if e.Call = call.Encode(); i == 0 {
			oldestTrace = e.TraceID
		} else if i%5000 == 0 {
			e = audit.Event{Time: e.Time, Workspace: e.Workspace, Account: e.Account, Kind: audit.AlertFired, Rule: "quota", Detail: "a quota has stopped a call"}
		}
		if events = append(events, e); len(events) == batch || i == *logLines-1 {
			w.Must(db.Record(w.Context(), events...))
			events = events[:0]
		}
	}
	return oldestTrace
}

const homeConfig = `
[mcp.echo]
url = "%[1]s/mcp"
revision = "2025-11-25"
[apis.plain]
url = "%[1]s"
allow = ["GET /page", "POST /page", "PUT /page", "PATCH /page"]
[tools]
read   = { mcp = "echo", name = "echo", effect = "read", trusted = true, require = ["args.text != ''"], quota = "100000000/day" }
write  = { mcp = "echo", name = "echo", effect = "write", trusted = true, require = ["args.text != ''"], quota = "100000000/day" }
refund = { args = { text = "text" }, command = ["/bin/true"], approver = "staff" }
[profiles.customer]
tools = ["read", "write", "refund", "search"]
collections = ["public"]
apis = ["plain"]
[collections.public]
owners = ["staff"]
editors = ["editor"]
[[notify]]
on = ["alert"]
webhook = "%[1]s/notices"
` + served.NoLimits

// A home is a small repository with tools and documents, and whatever porta remembers of it.
type home struct {
	*rig.World
	toml string
	// Uses counts the texts given out.
	uses int
}

func (h *home) world() *rig.World { return h.World }

// text returns so many bytes of words, never the same twice.
func (h *home) text(size int) string {
	const words = "the line was down again on Tuesday, and the router kept blinking. "
	h.uses++
	return (fmt.Sprint(h.uses, " ") + strings.Repeat(words, size/len(words)+1))[:size]
}

// homes returns two that differ only in their past: one has none, and one a year's.
func homes(b *testing.B) (fresh, aged *home) {
	b.Helper()
	upstream := http.NewServeMux()
	upstream.HandleFunc("/mcp", serveEcho)
	upstream.HandleFunc("/", serveBare)
	server := httptest.NewServer(upstream)
	b.Cleanup(server.Close)
	w, db := withLongLog(b)
	fresh, aged = &home{World: rig.New(b)}, &home{World: w}
	for _, h := range []*home{fresh, aged} {
		h.toml = fmt.Sprintf(homeConfig, server.URL)
		writeSourceTree(b, h.Workspace, 20)
		h.Repo().Trust(h.toml)
		for i := range 20 {
			h.Write(fmt.Sprintf("%s/articles/%d.md", h.Home, i), "# Article\n\n"+h.text(1000))
		}
		h.Approve(h.Porta("docs", "add", "public", h.Home+"/articles").Exits(75).Line()).OK()
	}
	aged.runEveryNight(db)
	aged.askEveryDay(db)
	w.Must(db.Close())
	for _, h := range []*home{fresh, aged} {
		h.Run("true").OK()
	}
	return fresh, aged
}

// runEveryNight records a year of runs. Those that can still be undone have checkpoints, and each changed a file.
func (h *home) runEveryNight(db *store.DB) {
	ctx := h.Context()
	past, err := history.Open(state.Dir(h.State()).Workspace(h.Workspace))
	h.Must(err)
	defer past.Close()
	var runs []*store.Run
	for left := runsAYear; left > 0; left-- {
		started := time.Now().Add(-time.Duration(left) * day / runsANight)
		run := &store.Run{
			ID: state.NewID(), Workspace: h.Workspace, Command: []string{"codex", "exec", "Work."},
			Started: started, Ended: started.Add(time.Hour), Ending: store.Exited, Changed: true,
		}
		if runs = append(runs, run); left > undoableRuns {
			continue
		}
		r, err := past.Begin(ctx, history.Setting{
			ID: run.ID, Started: started, Workspace: snapshot.Path(h.Workspace), Folders: history.Folders([]string{h.Workspace}, nil),
		}, nil)
		h.Must(err)
		h.Write(fmt.Sprintf("module0/package0/file%d.go", left%20), h.text(2000))
		h.Must(errors.Join(r.Asked([]string{"make"}), r.Stop(ctx), r.Finish(ctx, false), r.Close()))
	}
	h.Must(db.Update(ctx, func(tx *store.Tx) (err error) {
		for _, run := range runs {
			err = errors.Join(err, tx.SaveRun(ctx, run))
		}
		return err
	}))
}

// askEveryDay stores the requests of as long as the log is kept. The next look at the door erases the content of the older.
func (h *home) askEveryDay(db *store.DB) {
	ctx := h.Context()
	h.Must(db.Update(ctx, func(tx *store.Tx) error {
		for i := range pastRequests {
			made := time.Now().Add(-time.Duration(i+1) * 89 * day / pastRequests)
			r := &request.Request{ID: state.NewID(), State: request.Running, Approver: policy.Staff, Created: made, Expires: made.Add(day), Ended: made}
			r.Tool, r.Caller = "refund", policy.Caller{Workspace: h.Workspace, Account: string(policy.Owner)}
			r.Args, r.Sentence = fmt.Appendf(nil, `{"text":%q}`, h.text(1000)), "Run refund."
			frozen, err := r.Freeze()
			h.Must(err)
			r.Hash = request.Digest(frozen)
			_, err = tx.AddRequest(ctx, r, frozen)
			r.State = request.Done
			h.Must(errors.Join(err, tx.MoveRequest(ctx, r, request.Running)))
		}
		return nil
	}))
	h.Porta("inbox").OK()
}
