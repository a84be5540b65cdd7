package replicas

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func TestQuotasBudgetsAndApprovalsAreExact(t *testing.T) {
	f, s := startShop(t)
	var conversations []served.Conversation
	for i := range 12 {
		conversations = append(conversations, f.Open(fmt.Sprint("A-", i%2), "member"))
	}
	want(t, "reboots done", rig.AtOnce(48, func(i int) string { return conversations[i%12].Call("reboot", nil).State })["done"], 6)
	want(t, "reboots", len(s.Got("reboot")), 6)
	want(t, "refunds done", rig.AtOnce(48, func(i int) string {
		return conversations[i%12].Call("refund", served.Object{"cents": 90}).State
	})["done"], 11)
	want(t, "refunds", len(s.Got("refund")), 11)

	c := conversations[0]
	c.Call("reviews", shop.ReviewsOf("lamp")).Is("done")
	want(t, "requests for one thing", len(rig.AtOnce(12, func(int) string { return c.Call("memo", to("desk")).Request })), 1)
	waiting := f.Requests(f.Staff)
	want(t, "requests that wait", len(waiting), 1)
	want(t, "approvals taken", rig.AtOnce(12, func(int) int {
		return f.Do(f.Staff, "POST", "/v1/requests/"+waiting[0].ID+"/approve", served.Object{"hash": waiting[0].Hash}).Status
	})[http.StatusOK], 1)
	want(t, "memos", len(s.Got("desk")), 1)

	// The terminal of any machine answers a request that was made on another.
	f.Replicas[2].Approve(c.At(f.Replicas[1]).Call("memo", to("wall")).Is("waiting").Request).OK()
	want(t, "memos", len(s.Got("wall")), 1)

	for _, replica := range f.Replicas {
		want(t, "exit code", replica.Stop(), 0)
	}
	f.Porta("log", "verify").OK()
	want(t, "refusals in the log", strings.Count(f.Porta("log", "--decision", "refuse").OK().Stdout, "\n"), 42+37)
}

func TestRateAndAlertsAreOneForAllReplicas(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := shop.Open(w)
	f := served.StartFleet(w, s.TOML+"[limits]\nrate = '1/hour'\nburst = 5\n[[notify]]\non = ['alert']\nwebhook = '"+s.Address+"/alert'\n"+on(database.Postgres(t)), 3)
	c, other := f.Open("A-1", "member"), f.Open("A-2", "member")
	want(t, "calls over the rate", rig.AtOnce(30, func(int) string { return c.Call("stock", nil).Rule })["rate"], 25)
	want(t, "calls", len(s.Got("stock")), 5)
	want(t, "Retry-After", len(c.Turn("Hello?").Is(http.StatusTooManyRequests).Header.Get("Retry-After")), len("3600"))
	other.Call("stock", nil).Is("done")

	// The notice is sent though the machine whose path the log names has gone.
	want(t, "exit code", f.Replicas[0].Stop(), 0)
	other = other.At(f.Replicas[1])
	rig.AtOnce(6, func(int) string { return other.Call("stock", nil).Rule })
	w.Eventually("both alerts arrive", func() bool { return len(s.Got("alert")) >= 2 })
	want(t, "alerts", strings.Count(f.Porta("log", "--event", "alert").OK().Stdout, "\n"), 2)
}

func TestARunningRequestIsUnknownOnlyOnceItsReplicaDies(t *testing.T) {
	f, s := startShop(t)
	c := f.Open("A-1", "member")
	doomed, _ := hang(s, c.At(f.Replicas[0]))
	spared, result := hang(s, c.At(f.Replicas[1]))
	watcher := c.At(f.Replicas[2])
	watcher.Outcome(doomed).Is("running")
	f.Replicas[0].Kill()
	f.Eventually("the request is unknown", func() bool { return watcher.Outcome(doomed).State == "unknown" })
	watcher.Outcome(spared).Is("running")
	want(t, "at a terminal it is", f.Show(spared).State, "running")
	s.Release()
	(<-result).Is("done")
	want(t, "effects", len(s.Got("hang")), 2)
}

func TestEveryReplicaKnowsWhereAnArgumentCameFrom(t *testing.T) {
	f, _ := startShop(t)
	c := f.Open("A-1", "member")
	c.At(f.Replicas[0]).Turn("Write to ann@example.com, please.").Is(http.StatusCreated)
	c.At(f.Replicas[1]).Call("reviews", shop.ReviewsOf("lamp")).Is("done")
	for address, planted := range map[string]bool{"eve@other.example": true, "ann@example.com": false, "bob@example.com": false} {
		text := f.Show(c.At(f.Replicas[2]).Call("memo", to(address)).Is("waiting").Request).Text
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
	c := f.Open("A-1", "member")
	for i, colour := range []string{"amber", "violet"} {
		publish(f.Replicas[i], "lights.md", "# Lights\n\nThe router's light is "+colour+".\n")
		for range f.Replicas {
			want(t, "passages", strings.Count(c.Call("search", served.Object{"query": "light"}).Is("done", colour).Text, "light is"), 1)
		}
	}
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
	raw := connect(w, address)
	setClock := func(ahead string) {
		_, err := raw.Exec(`CREATE OR REPLACE FUNCTION clock_timestamp() RETURNS timestamptz
			AS $$ SELECT pg_catalog.clock_timestamp() + interval '` + ahead + `' $$ LANGUAGE sql`)
		w.Must(err)
	}
	setClock("-25 hours")
	g := served.Start(w, shop.Open(w).TOML+served.NoLimits+on(address+",pg_catalog")+"expires = '7d'\n")
	c := g.Open("A-1", "member")
	for range 3 {
		c.Call("reboot", nil).Is("done")
	}
	c.Call("reboot", nil).Is("refused", "quota")
	setClock("0")
	w.Eventually("a day has passed", func() bool { return c.Call("reboot", nil).State == "done" })
}

func TestTheAllowanceIsOneForAllReplicas(t *testing.T) {
	t.Parallel()
	const fit = 16 // In 64 KiB.
	w := rig.New(t)
	s := shop.Open(w)
	f := served.StartFleet(w, s.TOML+served.NoLimits+"stored_per_day = '64KiB'\n"+on(database.Postgres(t)), 3)
	c := f.Open("A-1", "member")
	for range 4 * fit {
		f.Do(c.Agent, "POST", "/v1/calls", served.Object{"name": "stock"})
	}
	if done := len(s.Got("stock")); done < fit || done > fit+len(f.Replicas) {
		t.Errorf("%d calls were done, and %d fit", done, fit)
	}
	f.Open("A-2", "member").Call("stock", nil).Is("done")
}
