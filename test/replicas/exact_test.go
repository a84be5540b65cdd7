package replicas

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

func TestQuotasBudgetsAndApprovalsAreExact(t *testing.T) {
	f, s := startShop(t)
	var conversations []served.Conversation
	for i := range 12 {
		conversations = append(conversations, f.Open(fmt.Sprint("A-", i%2), "customer"))
	}
	want(t, "reboots done", atOnce(48, func(i int) string { return conversations[i%12].Call("reboot", nil).State })["done"], 6)
	want(t, "reboots", len(s.got("reboot")), 6)
	want(t, "refunds done", atOnce(48, func(i int) string {
		return conversations[i%12].Call("refund", served.Object{"cents": 90}).State
	})["done"], 11)
	want(t, "refunds", len(s.got("refund")), 11)

	c := conversations[0]
	c.Call("reviews", nil).Is("done")
	want(t, "requests for one thing", len(atOnce(12, func(int) string { return c.Call("note", to("desk")).Request })), 1)
	waiting := f.Requests(f.Staff)
	want(t, "requests that wait", len(waiting), 1)
	want(t, "approvals taken", atOnce(12, func(int) int {
		return f.Do(f.Staff, "POST", "/v1/requests/"+waiting[0].ID+"/approve", served.Object{"hash": waiting[0].Hash}).Status
	})[http.StatusOK], 1)
	want(t, "notes", len(s.got("desk")), 1)

	// The terminal of any machine answers a request that was made on another.
	f.Replicas[2].Approve(c.At(f.Replicas[1]).Call("note", to("wall")).Is("waiting").Request).OK()
	want(t, "notes", len(s.got("wall")), 1)

	for _, replica := range f.Replicas {
		want(t, "exit code", replica.Stop(), 0)
	}
	f.Porta("log", "verify").OK()
	want(t, "refusals in the log", strings.Count(f.Porta("log", "--decision", "refuse").OK().Stdout, "\n"), 42+37)
}

func TestRateAndAlertsAreOneForAllReplicas(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := newShop(w)
	f := served.StartFleet(w, s.toml()+"[limits]\nrate = '1/hour'\nburst = 5\n[[notify]]\non = ['alert']\nwebhook = '"+s.url+"/alert'\n"+on(database.Postgres(t)), 3)
	c, other := f.Open("A-1", "customer"), f.Open("A-2", "customer")
	want(t, "calls over the rate", atOnce(30, func(int) string { return c.Call("stock", nil).Rule })["rate"], 25)
	want(t, "calls", len(s.got("stock")), 5)
	want(t, "Retry-After", len(c.Turn("Hello?").Is(http.StatusTooManyRequests).Header.Get("Retry-After")), len("3600"))
	other.Call("stock", nil).Is("done")

	// The notice is sent though the machine whose path the log names has gone.
	want(t, "exit code", f.Replicas[0].Stop(), 0)
	other = other.At(f.Replicas[1])
	atOnce(6, func(int) string { return other.Call("stock", nil).Rule })
	w.Eventually("both alerts arrive", func() bool { return len(s.got("alert")) >= 2 })
	want(t, "alerts", strings.Count(f.Porta("log", "--event", "alert").OK().Stdout, "\n"), 2)
}

func TestARunningRequestIsUnknownOnlyOnceItsReplicaDies(t *testing.T) {
	f, s := startShop(t)
	c := f.Open("A-1", "customer")
	doomed, _ := s.hang(f.World, c.At(f.Replicas[0]))
	spared, result := s.hang(f.World, c.At(f.Replicas[1]))
	watcher := c.At(f.Replicas[2])
	watcher.Outcome(doomed).Is("running")
	f.Replicas[0].Kill()
	f.Eventually("the request is unknown", func() bool { return watcher.Outcome(doomed).State == "unknown" })
	watcher.Outcome(spared).Is("running")
	want(t, "at a terminal it is", f.Show(spared).State, "running")
	s.release()
	(<-result).Is("done")
	want(t, "effects", len(s.got("hang")), 2)
}

func TestEveryReplicaKnowsWhereAnArgumentCameFrom(t *testing.T) {
	f, _ := startShop(t)
	c := f.Open("A-1", "customer")
	c.At(f.Replicas[0]).Turn("Write to ann@example.com, please.").Is(http.StatusCreated)
	c.At(f.Replicas[1]).Call("reviews", nil).Is("done")
	for address, planted := range map[string]bool{"eve@other.example": true, "ann@example.com": false, "bob@example.com": false} {
		text := f.Show(c.At(f.Replicas[2]).Call("note", to(address)).Is("waiting").Request).Text
		want(t, address+" is told as planted", strings.Contains(text, "the result of reviews"), planted)
	}
}

func publish(g *served.Gateway, name, text string) {
	g.Helper()
	g.Write(name, text)
	g.Approve(g.Porta("docs", "add", "public", name).Exits(75).Line()).OK()
}

func TestEveryReplicaSearchesWhatIsPublishedNow(t *testing.T) {
	f, _ := startShop(t)
	c := f.Open("A-1", "customer")
	for i, colour := range []string{"amber", "violet"} {
		publish(f.Replicas[i], "lights.md", "# Lights\n\nThe router's light is "+colour+".\n")
		for range f.Replicas {
			want(t, "passages", strings.Count(c.Call("search", served.Object{"query": "light"}).Is("done", colour).Text, "light is"), 1)
		}
	}
}

// TestAnAccountWaitsForNoOther holds every row that one account's calls lock.
func TestAnAccountWaitsForNoOther(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), database.Postgres(t)
	s := newShop(w)
	g := served.Start(w, s.toml()+"[limits]\nrate = '100/s'\ncalls_per_turn = 10\n"+on(address))
	use := func(c served.Conversation) {
		c.Turn("Hello.").Is(http.StatusCreated)
		c.Call("reboot", nil).Is("done")
		c.Call("reviews", nil).Is("done")
		c.Call("nothing", nil).Is("refused")
		g.Answer(g.Staff, c.Call("note", to("desk")).Is("waiting").Request, "approve").Is(http.StatusOK)
	}
	held := g.Open("A-1", "customer")
	use(held)

	db, err := sql.Open("pgx", address)
	w.Must(err)
	defer db.Close()
	tx, err := db.BeginTx(t.Context(), nil)
	w.Must(err)
	for _, table := range []string{"chains", "meters", "charges", "rates", "conversations", "requests", "receipts"} {
		_, err := tx.ExecContext(t.Context(), "SELECT FROM "+table+" FOR UPDATE")
		w.Must(err)
	}
	use(g.Open("A-2", "customer"))

	result := make(chan served.Result, 1)
	go func() { result <- held.Call("stock", nil) }()
	w.Eventually("the account whose rows are held does wait", func() (waits bool) {
		w.Must(tx.QueryRowContext(t.Context(), `SELECT EXISTS (SELECT FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)))`).Scan(&waits))
		return waits
	})
	w.Must(tx.Rollback())
	(<-result).Is("done")
	g.Porta("log", "verify").OK()
}

func TestEveryReplicaMasksTheFactsThatOneLookedUp(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	f := served.StartFleet(w, `
[tools.holder]
effect  = "read"
command = ["echo", '{"nickname": "zorblatt"}']
[tools.greet]
effect       = "read"
command      = ["true"]
facts.holder = { tool = "holder" }
[profiles.customer]
tools = ["greet"]
[log]
text = true
`+served.NoLimits+on(database.Postgres(t)), 2)
	known, stranger := f.Open("A-1", "customer"), f.Open("A-2", "customer")
	known.At(f.Replicas[0]).Call("greet", nil).Is("done")
	for _, c := range []served.Conversation{known, stranger} {
		c.At(f.Replicas[1]).Turn("it is zorblatt again").Is(http.StatusCreated)
	}
	f.Replicas[1].Stop()
	w.Porta("log", "--json", "--account", "A-1").OK().Says("it is [personal] again").Omits("zorblatt")
	w.Porta("log", "--json", "--account", "A-2").OK().Says("zorblatt")
}

// The database's clock is moved, which to a replica is the same as its own being wrong.
func TestReplicasGoByTheClockOfTheDatabase(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), database.Postgres(t)
	raw, err := sql.Open("pgx", address)
	w.Must(err)
	defer raw.Close()
	setClock := func(ahead string) {
		_, err := raw.Exec(`CREATE OR REPLACE FUNCTION clock_timestamp() RETURNS timestamptz
			AS $$ SELECT pg_catalog.clock_timestamp() + interval '` + ahead + `' $$ LANGUAGE sql`)
		w.Must(err)
	}
	setClock("-25 hours")
	g := served.Start(w, newShop(w).toml()+served.NoLimits+on(address+",pg_catalog")+"expires = '7d'\n")
	c := g.Open("A-1", "customer")
	for range 3 {
		c.Call("reboot", nil).Is("done")
	}
	c.Call("reboot", nil).Is("refused", "quota")
	setClock("0")
	w.Eventually("a day has passed", func() bool { return c.Call("reboot", nil).State == "done" })
}
