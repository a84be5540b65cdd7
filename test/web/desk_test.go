package web

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/policy"
	"porta/internal/state"
	"porta/internal/store"
	"porta/test/browser"
	"porta/test/issuer"
	"porta/test/model"
	"porta/test/rig"
	"porta/test/served"
)

// lastWeek gives a gateway's database a past.
func lastWeek(g *served.Gateway) {
	ctx := g.Context()
	db, err := store.OpenSQLite(ctx, state.Dir(g.State()).Database())
	g.Must(err)
	defer db.Close()
	g.Must(db.Update(ctx, func(tx *store.Tx) error {
		for hour := 2; hour < 122; hour++ {
			at := time.Now().Add(-time.Duration(hour) * time.Hour)
			refusal := audit.Event{
				Time: at, Kind: audit.CallRefused, Decision: policy.Refuse, Rule: "profile", Detail: "this conversation has no such tool",
				Workspace: g.Workspace, Account: "A-30", Tool: "get_router",
			}
			g.Must(tx.Record(ctx, slices.Repeat([]audit.Event{refusal}, hour%4)...))
			g.Must(tx.NoteTokens(ctx, store.ByConversations, at, int64(1000*(1+hour%12))))
		}
		return nil
	}))
}

func download(b *browser.Tab, address string) string {
	b.Helper()
	return browser.Eval[string](b, `fetch(%s).then((reply) => reply.text())`, address)
}

func TestDeskAndLog(t *testing.T) {
	t.Parallel()
	m := model.New(t, model.Script{Usage: model.Usage{Input: 700, Output: 77}})
	h := serveHelpbot(t, fmt.Sprintf(`
[collections.offers]
expires = "1h"
warn    = "3599s"
[apis.model]
url   = %q
allow = ["POST /v1/responses"]
meter = "openai"
[profiles.proxied]
apis = ["model"]
`, m.URL))
	b := browser.Owner(h.Gateway).Go("/desk").Says("No alert has fired", "No document waits", "No document is about to expire").Check("desk-empty")
	b.Go("/log?q=nothing").Says("Nothing matches").Check("log-empty")

	lastWeek(h.Gateway)
	h.Write("offers/summer.md", "# Summer offer\n\nTwo months free.\n")
	h.Approve(h.Porta("docs", "add", "offers", "offers").Exits(75).Line()).OK()
	h.Porta("docs", "add", "public", helpbotFile("articles/public")).Exits(75)
	h.Do(h.Open("A-1", "proxied").Agent, "POST", "/v1/apis/model/v1/responses", `{"model":"m","input":[],"stream":true}`).Is(http.StatusOK)
	c := h.Open("A-1", "customer")
	for range 3 {
		h.Answer(c.Confirm, c.Call("reboot_router", served.Object{"router_id": "R-1"}).Request, "approve").Is(http.StatusOK)
	}
	c.Call("reboot_router", served.Object{"router_id": "R-1"}).Is("refused", "quota")
	asName := strings.TrimSuffix(mischief, "\x1b[2J") // A name has no control character.
	h.Open("=1+1;@SUM(1)"+asName, "customer").Call("-2+3"+asName, served.Object{"note": "a; +1\r\n=2", "more": mischief}).Is("refused")
	missing := h.Open("A-50", "customer").Call("reboot_router", served.Object{"router_id": "R-50"}).Is("refused")
	foreign := c.Call("reboot_router", served.Object{"router_id": "R-2"}).Is("refused")
	h.Eventually("the desk has it all", func() bool {
		return slices.Equal(b.Go("/desk?days=7").Texts("figcaption b"), []string{"184", "780,777"}) && strings.Contains(b.Text(), "Summer offer")
	})
	b.Go("/desk").Says("Quota reached", "Publish 3 documents", "It expires").Check("desk")

	b.TabTo("a[href='/log?show=refuse']").Press("\r").Says("Export CSV", `-2+3<img src=x id=planted>\u202e`)
	holdsNoMischief(b).TabTo(".log summary").Press("\r").Says("Refused by the rule require", "router.account == caller.account", foreign.TraceID).Check("log")
	lines := len(b.Texts(".log > li"))
	for len(b.Texts("[rel=next]")) > 0 {
		lines += len(b.Follow("[rel=next]").Texts(".log > li"))
	}
	if lines != 184 {
		t.Errorf("the pages of refusals have %d lines, want 184", lines)
	}
	b.Go("/log").Fill("[name=q]", missing.TraceID).Follow(".search button").Says("the fact router is missing from the records").Omits("A-1")
	b.Go("/log?account=A-1&tool=reboot_router&show=ask&lang=pt-BR").Says("Perguntado").Omits("A-50")
	holdsNoMischief(b.Go("/log?lang=en&q=%22%3E%3Cimg+id%3Dplanted%3E%E2%80%AE&account=%1B%E2%80%AE&tool=%1B"))
	for _, bad := range []string{"q=%00", "account=%FF", "from=yesterday", "q=" + strings.Repeat("a", 513)} {
		if b.Go("/log?"+bad).Status != http.StatusBadRequest {
			t.Errorf("%.20s gives %d", bad, b.Status)
		}
	}

	exported := download(b.Go("/log?show=refuse"), browser.Eval[string](b, `document.querySelector("[download]").href`))
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	if h.Must(err); len(rows) != 185 || strings.Count(exported, "\n") != 185 || rows[1][len(rows[1])-1] != foreign.TraceID {
		t.Errorf("the export has %d rows, and starts %q", len(rows), rows[:2])
	}
	startsFormula := regexp.MustCompile(`(^|;)[ "]*[-=+@]|[\x00-\x1f\x{202e}]`)
	if cell := slices.IndexFunc(slices.Concat(rows...), startsFormula.MatchString); cell >= 0 || !strings.Contains(exported, `'=1+1;'@SUM(1)`) {
		t.Errorf("cell %d of the export is not safe in a spreadsheet, or the account is not there:\n%.2000s", cell, exported)
	}
}

func TestStaffSeeOnlyWhatTheirRoleAllows(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	provider := issuer.Start(w, map[string]issuer.Claims{
		"support": issuer.Member("support", "support"), "watcher": issuer.Member("watcher", "leads"), "editor": issuer.Member("editor", "content"),
	})
	g := served.Start(w, provider.Table()+`
staff = ["support"]
desk  = ["leads"]
[collections.public]
owners = ["content"]
[collections.internal]
owners = ["operations"]
[profiles.customer]
`)
	w.Write("merger.md", "Not yet announced.")
	w.Write("a.md", "One.")
	w.Write("b.md", "Two.")
	w.Porta("docs", "add", "internal", "merger.md").Exits(75)
	w.Porta("docs", "add", "public", "a.md", "b.md").Exits(75)
	w.Run("porta call nightly_job").Fails()
	run := "/runs/" + latestRun(w)
	g.Open("A-1", "customer").Call("invented_tool", nil).Is("refused")
	elsewhere := *g
	elsewhere.World = w.In("../elsewhere")
	elsewhere.Trust("[profiles.customer]")
	elsewhere.Replica().Open("A-2", "customer").Call("other_team", nil).Is("refused")

	private := []string{"nightly_job", "merger", "other_team"}
	owner := browser.Owner(g)
	w.Eventually("the owner's export has everything", func() bool {
		exported := download(owner, "/log.csv")
		return !slices.ContainsFunc(append(private, "invented_tool"), func(text string) bool { return !strings.Contains(exported, text) })
	})
	owner.Go("/desk").Says("collection internal", "collection public")

	tabs := map[string]*browser.Tab{}
	for name, reaches := range map[string][]string{"support": nil, "editor": {"/desk"}, "watcher": {"/desk", "/log", "/log.csv"}} {
		b := signInAs(w, browser.Pages(g), name, "/inbox").Says("Inbox")
		for _, path := range []string{"/desk", "/log", "/log.csv", "/runs", run, run + "/steps/0", run + "/undo/0"} {
			status := browser.Eval[int](b, `fetch(%s).then((reply) => reply.status)`, path)
			if slices.Contains(reaches, path) && status != http.StatusOK || !slices.Contains(reaches, path) && status != http.StatusForbidden {
				t.Errorf("%s gets %d at %s", name, status, path)
			}
		}
		tabs[name] = b
	}
	tabs["editor"].Go("/desk").Says("collection public").Omits("internal", "Refusals", "Alerts")
	if refusals := tabs["watcher"].Go("/desk").Omits("Documents").Texts("figcaption b")[0]; refusals != "1" {
		t.Errorf("the watcher counts %s refusals, want the conversation's", refusals)
	}
	seen := download(tabs["watcher"], "/log") + download(tabs["watcher"], "/log.csv")
	if strings.Count(seen, "invented_tool") < 2 || slices.ContainsFunc(private, func(text string) bool { return strings.Contains(seen, text) }) {
		t.Errorf("the watcher reads:\n%s", seen)
	}
}
