package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
	"porta/test/rig"
	"porta/test/served"
)

func TestWhatACustomerTypesIsMasked(t *testing.T) {
	t.Parallel()
	g := helpDesk(rig.New(t), served.NoLimits+"[log]\ntext = true\n")
	const message = "quillon varbeck of the old mill here; ask Maria Souza, 14 Elm Street, on (11) 91234-5678, CPF 529.982.247-25. My line drops"
	c := g.OpenWith(served.Object{"account": "A-1", "profile": "customer", "personal": []string{"Quillon Varbeck", "The Old Mill"}})
	c.Turn(message).Is(201)
	c.Call("open_ticket", ticket(message+message)).Is("refused")
	c.Call("quillon varbeck", nil).Is("refused")
	refused := c.Call("reboot_router", router("R-2")).Is("refused")
	g.Stop()

	personal := []string{"quillon", "varbeck", "old mill", "Souza", "Elm Street", "91234", "529.982"}
	for _, text := range personal {
		if onDisk(g.World, text) {
			t.Errorf("%q is stored", text)
		}
	}
	g.Porta("log").OK().Says("[personal] of [personal] here; ask [name]", "CPF [cpf]. My line drops")
	g.Porta("explain", refused.TraceID).OK().Says(`router.account = "A-2"`, `caller.account = "A-1"`, `router.address = "[address]"`, "R-2")
	for _, e := range logged(g.World) {
		if len(e.TraceID) != 32 {
			t.Errorf("no trace id: %+v", e)
		}
	}

	// Control: no pattern finds that name, and the search of the files does.
	g = g.Replica()
	g.Open("A-1", "customer").Turn(message).Is(201)
	g.Eventually("the name is stored unless it is known", func() bool { return onDisk(g.World, "quillon varbeck") })
}

func TestTextIsLoggedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	g := helpDesk(rig.New(t), "")
	g.Open("A-1", "customer").Turn("my line drops").Is(201)
	g.Stop()
	g.Porta("log").OK().Says("conversation.turn").Omits("my line drops")
}

func TestFilters(t *testing.T) {
	t.Parallel()
	g := helpDesk(rig.New(t), served.NoLimits)
	one, two := g.Open("A-1", "customer"), g.Open("A-2", "customer")
	one.Call("open_ticket", ticket("slow")).Is("done")
	traced := one.Call("reboot_router", router("R-2")).Is("refused")
	between := time.Now().Format(time.RFC3339Nano)
	two.Call("reboot_router", router("R-2")).Is("waiting")
	g.Stop()
	for flags, want := range map[string]string{
		"--account A-2 --tool reboot_router":      "A-2 request.waiting",
		"--tool open_ticket":                      "A-1 call.allowed, A-1 request.done",
		"--decision refuse --since 1h":            "A-1 call.refused",
		"--trace " + traced.TraceID:               "A-1 call.refused",
		"--tool reboot_router --until " + between: "A-1 call.refused",
		"--tool reboot_router --since " + between: "A-2 request.waiting",
		"--event call.refused --until 2020-01-01": "",
	} {
		var got []string
		for _, e := range logged(g.World, strings.Fields(flags)...) {
			got = append(got, fmt.Sprint(e.Account, " ", e.Kind))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
	g.Porta("log", "--decision", "no").Exits(2).Says("allow, ask or refuse")
	g.Porta("log", "--since", "yesterday").Exits(2).Says("12h")
	g.Porta("log", "--account", "").Exits(2)
}

func TestForgetLeavesNothingOfOneAccount(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	hook := newWebhook(w)
	hook.status.Store(500)
	g := helpDesk(w, served.NoLimits+"[log]\ntext = true\n"+hook.table("alert"))
	conversations := map[string]served.Conversation{}
	for _, account := range []string{"gone-7", "kept-7"} {
		c := g.Open(account, "customer")
		c.Turn("words of " + account).Is(201)
		for _, state := range []string{"done", "done", "refused"} {
			c.Call("open_ticket", ticket("ticket of "+account)).Is(state)
		}
		c.Call("reboot_router", router("R-2")).Is("refused")
		conversations[account] = c
	}

	w.Porta("forget", "gone-7").OK().Says("erased")
	conversations["gone-7"].Call("open_ticket", ticket("again")).Reply.Is(401)
	if onDisk(w, "gone-7") || onDisk(w, conversations["gone-7"].ID) {
		t.Error("the account is still in the database's files")
	}
	if !onDisk(w, "words of kept-7") || !onDisk(w, "ticket of kept-7") {
		t.Error("control: the other account is not in the database's files")
	}
	conversations["kept-7"].Call("open_ticket", ticket("again")).Is("refused", "quota")
	w.Porta("log", "verify").OK()
	w.Porta("log").OK().Says("log.forgotten")
	w.Porta("forget", "gone-7").OK().Says("nothing was found")
	w.Porta("forget", "").Exits(2)
	hook.status.Store(200)
}

func TestRetentionNeedsNoDaemonAndSparesOtherWorkspaces(t *testing.T) {
	t.Parallel()
	brief := rig.New(t)
	other := brief.In(brief.Dir + "/other")
	other.Write("porta.toml", "")
	other.Trust("")
	other.Porta("ask", "one?")
	brief.Trust("")
	brief.Porta("ask", "two?")
	count := func() (lines int) {
		for _, e := range logged(other, "--event", "request.waiting") {
			lines += map[string]int{brief.Workspace: 10, other.Workspace: 1}[e.Workspace]
		}
		return lines
	}
	if count() != 11 {
		t.Fatal("control: under the default keep, both lines stay")
	}
	brief.Trust("[log]\nkeep = \"1s\"")
	other.Eventually("one workspace's line expires", func() bool { return count() == 1 })
	other.Porta("log", "verify").OK()
}

func TestAServerExpiresLinesByItself(t *testing.T) {
	t.Parallel()
	g := helpDesk(rig.New(t), "[log]\nkeep = \"1s\"\n")
	g.Open("A-1", "customer")
	db, err := store.OpenSQLite(t.Context(), g.State()+"/porta.db")
	g.Must(err)
	defer db.Close()
	g.Eventually("only the record of the deletion is left", func() bool {
		events, err := store.Collect(db.Events(t.Context(), store.EventFilter{Workspace: g.Workspace}))
		g.Must(err)
		return events[0].Kind == audit.LogExpired && !strings.Contains(fmt.Sprint(events), "A-1")
	})
	g.Porta("log", "verify").OK()
}

func TestTheLogHasARefusalAsSoonAsItsCallerHas(t *testing.T) {
	w := rig.New(t)
	c := helpDesk(w, served.NoLimits).Open("A-1", "customer")
	for n := range 3 {
		c.Call("unlisted", served.Object{}).Is("refused")
		if got := logged(w, "--decision", "refuse"); len(got) != n+1 {
			t.Fatalf("after %d refusals the log has %d", n+1, len(got))
		}
	}
}
