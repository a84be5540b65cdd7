package replicas

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func search(c served.Conversation, query string) string {
	return c.Call("search", served.Object{"query": query}).Is("done").Text
}

func TestCopyMovesAGatewayToPostgreSQL(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), database.Postgres(t)
	s := shop.Open(w)
	toml := s.TOML + served.NoLimits
	g := served.Start(w, toml)
	neighbour := &served.Gateway{World: w.In("../neighbour"), App: g.App, Client: g.Client}
	neighbour.Trust(toml)
	neighbour = neighbour.Replica()
	publish(neighbour, "theirs.md", "The neighbour's lights are green.")
	theirs := neighbour.Open("N-1", "member")
	theirs.Call("refund", served.Object{"cents": 600}).Is("waiting")
	publish(g, "lights.md", "# Lights\n\nThe lights are violet.\n")
	publish(g, "lights.md", "# Lights\n\nThe lights are amber.\n")
	publish(g, "luzes.md", "# Luzes\n\nAs luzes do roteador não são lights: a conexão está boa.\n")
	c := g.Open("A-1", "member")
	c.CallAs("first", "reboot", nil).Is("done")
	c.Call("reboot", nil).Is("done")
	found := search(c, "lights conexão")
	waiting := c.Call("memo", to("desk")).Is("waiting").Request

	w.Porta("db", "copy").Exits(2).Says("[serve] database")
	w.Porta("db", "copy", address).Exits(1).Says("stop porta serve first")
	g.Stop()
	w.Trust(toml + on(address))
	w.Porta("db", "copy").OK().Says("1 requests are open")
	w.Porta("db", "copy").Exits(1).Says("used already")
	neighbour.Approve(waiting).Exits(1).Says("no such request")
	want(t, "the neighbour's requests", len(neighbour.Inbox()), 1)
	w.Porta("log", "verify").OK()
	w.Porta("log").OK().Says("A-1").Omits("N-1")

	g = g.Replica()
	c = c.At(g)
	want(t, "search", search(c, "lights conexão"), found)
	want(t, "search for what was replaced", search(c, "violet green"), `{"results":[]}`)
	theirs.At(g).Turn("Hello.").Is(http.StatusNotFound)
	want(t, "taint", c.Tainted(), true)
	c.CallAs("first", "reboot", nil).Is("done")
	fresh := g.Open("A-1", "member")
	fresh.Call("reboot", nil).Is("done")
	fresh.Call("reboot", nil).Is("refused", "quota")
	want(t, "reboots", len(s.Got("reboot")), 3)
	want(t, "requests", len(g.Requests(g.Staff)), 1)
	g.Answer(g.Staff, waiting, "approve").Is(http.StatusOK, `"state":"done"`)
	publish(g, "lights.md", "# Lights\n\nThe lights are blue.\n")
	want(t, "search for what was replaced", search(c, "amber"), `{"results":[]}`)
	w.Porta("log", "verify").OK()
}

func TestABackupTakenUnderLoadRestores(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"sqlite to sqlite", "sqlite to postgres", "postgres to postgres"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			s := shop.Open(w)
			toml, serve := s.TOML+served.NoLimits, ""
			if strings.HasPrefix(way, "postgres") {
				serve = on(database.Postgres(t))
			}
			g := served.Start(w, toml+serve)
			publish(g, "lights.md", "The lights are amber.")
			c := g.Open("A-1", "member")
			waiting := c.Call("refund", served.Object{"cents": 600}).Is("waiting").Request
			held := c.Call("refund", served.Object{"cents": 501}).Is("waiting").Request
			w.Approve(held, "--hold").OK()
			var (
				load    sync.WaitGroup
				done    atomic.Int64
				stopped atomic.Bool
			)
			for range 3 {
				load.Go(func() {
					for !stopped.Load() && c.Call("memo", to("desk")).State == "done" {
						done.Add(1)
					}
				})
			}
			w.Eventually("calls flow", func() bool { return done.Load() > 20 })
			acknowledged := done.Load()
			backup := w.Porta("db", "backup", "../backup.db")
			stopped.Store(true)
			load.Wait()
			backup.OK()
			w.Porta("db", "backup", "../backup.db").Exits(1).Says("never replaces")
			info, err := os.Stat(w.Path("../backup.db"))
			w.Must(err)
			want(t, "the backup's mode", info.Mode(), 0o600)
			w.Porta("exec", held).OK()
			w.Porta("show", waiting).OK().Omits("may have been executed")
			late := g.Open("A-2", "member")
			g.Stop()

			if strings.HasSuffix(way, "sqlite") {
				w.Shell(`cd ~/.local/state/porta && rm -f porta.db-wal porta.db-shm && cp ~/backup.db porta.db`).OK()
			} else {
				w.Trust(toml + on(database.Postgres(t)))
				w.Porta("db", "copy", "--from", "porta.toml").Exits(1).Says("cannot read the backup")
				w.Porta("db", "copy", "--from", "../backup.db").OK().Says("may have been executed")
			}
			w.Porta("log", "verify").OK()
			if kept := strings.Count(w.Porta("log", "--tool", "memo", "--event", "request.done").OK().Stdout, "\n"); int64(kept) < acknowledged {
				t.Errorf("%d calls were done before the backup, and it has %d", acknowledged, kept)
			}
			w.Porta("exec", held).Exits(1).Says("may have been executed")
			want(t, "the held request", w.Show(held).State, "unknown")
			want(t, "refunds", len(s.Got("refund")), 1)
			w.Porta("show", waiting).OK().Says("may have been executed")
			g = g.Replica()
			late.At(g).Turn("Hello.").Is(http.StatusNotFound)
			c.At(g).Call("search", served.Object{"query": "light"}).Is("done", "amber")
			g.Answer(g.Staff, waiting, "approve").Is(http.StatusOK, `"state":"done"`)
		})
	}
}

func TestExportedHeadsCatchWhatTheChainsCannot(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Trust("[tools.look]\neffect = 'read'\ncommand = ['true']\n")
	look := func(times int) {
		for range times {
			w.Porta("call", "look").OK()
		}
	}
	export := func() { w.Shell("porta log heads >> ../heads.json").OK() }
	verify := func() rig.Result {
		w.Porta("log", "verify").OK()
		return w.Porta("log", "verify", "--heads", "../heads.json")
	}
	look(2)
	export()
	verify().OK().Omits("erased")
	w.Porta("forget", "owner").OK()
	verify().OK().Says("erased after the heads were exported")
	look(2)
	export()
	verify().OK()
	w.Porta("log", "verify", "--heads", "porta.toml").Exits(2).Says("export 1 is not as")

	db, err := sql.Open("sqlite", w.State()+"/porta.db")
	w.Must(err)
	defer db.Close()
	const kept = 6
	_, err = db.Exec(fmt.Sprintf(`DELETE FROM events WHERE seq > %d; UPDATE chains SET seq = %[1]d, hash = (SELECT hash FROM events WHERE seq = %[1]d)`, kept))
	w.Must(err)
	verify().Exits(1).Says("truncated")
	look(3)
	verify().Exits(1).Says("rewritten")
	_, err = db.Exec(`DELETE FROM events; DELETE FROM chains`)
	w.Must(err)
	verify().Exits(1).Says("truncated")
}
