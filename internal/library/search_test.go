package library_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"porta/internal/library"
)

func TestSearchGivesPassagesTitlesAndSources(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.finds("public", "anything", "")
		f.publish("public",
			"router.md", "# Your router\n\nIt has four ports.\n\n## Lights\n\nA red light means that the line is down.",
			"bills.txt", "Invoices are sent monthly.",
			"conexao.html", "<h1>Conexões</h1><p>As informações sobre os sinais ficam no painel.")
		want := library.Result{Title: "Your router", Heading: "Lights", Collection: "public", Source: "router.md", Text: "## Lights\n\nA red light means that the line is down."}
		if got := f.search("public", "What do red lights mean?"); len(got) != 1 || got[0] != want {
			f.Errorf("got %q", got)
		}
		f.finds("public", "when is my invoice sent?", "bills.txt")
		for _, query := range []string{"conexão", "CONEXAO", "informacao", "sinal", "painéis", "conexa\u0303o"} {
			f.finds("public", query, "conexao.html")
		}
	})
}

func TestAnyQueryIsJustText(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publish("public", "a.md", "The modem blinks.", "b.md", "Something else.")
		for _, query := range []string{
			`"modem`, `modem*`, `NOT modem`, `-modem`, `tokens:modem`, `NEAR(modem, 1) AND`, `^modem`, `!modem & | <-> :*`, `modem'); DROP TABLE passages; --`,
			`{"modem"}\`, "modem \x00 \xff \u202e", "modem 日本語 ٣ ǅ ß ⅷ ª", "modem " + strings.Repeat("x", 1<<16), strings.Repeat("modem ", 1<<14),
		} {
			f.finds("public", query, "a.md")
		}
		for _, query := range []string{"", " ", "*", `""`, "%", "mod*"} {
			f.finds("public", query, "")
		}
	})
}

func prose(random *rand.Rand, words int) string {
	vocabulary := strings.Fields("router modem cable signal invoice refund port light password outage fibre plan")
	var text []string
	for range words {
		text = append(text, vocabulary[min(random.IntN(len(vocabulary)), random.IntN(len(vocabulary)))])
	}
	return strings.Join(text, " ")
}

func TestResultsTellNothingOfOtherDocuments(t *testing.T) {
	var baselines []string
	onBoth(t, func(f *fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		var visible, others, queries []string
		for i := range 300 { // Enough for the commonest words to be remembered.
			visible = append(visible, fmt.Sprintf("v%d.md", i), "# Help\n"+prose(random, 3+random.IntN(20)))
		}
		for i := range 12 {
			others = append(others, fmt.Sprintf("o%d.md", i), "# Help\nplan fibre outage canary "+prose(random, 3))
			queries = append(queries, "help canary "+prose(random, 3))
		}
		f.publish("forever", visible...)
		baseline := strings.ReplaceAll(f.answers("forever", queries), `"forever"`, `"public"`)
		baselines = append(baselines, baseline)
		same := func(with string, want bool) {
			f.Helper()
			if got := f.answers("public", queries) == baseline; got != want {
				f.Errorf("with %s, whether the results are the same is %t", with, got)
			}
		}

		f.publish("public", others...)
		f.now = f.now.Add(200 * day)
		f.publish("public", visible...)
		same("the other documents in search, as a control", false)
		f.now = f.now.Add(200 * day)
		same("expired documents", true)
		f.publish("internal", others...)
		same("another collection", true)
		f.propose("public", "new.md", "canary canary plan", "v0.md", "canary")
		same("unapproved documents", true)
		f.publish("public", "gone.md", "canary plan")
		same("one more document, as a control", false)
		r, err := f.Remove(f.Context(), f.in("public"), "gone.md")
		f.must(err)
		f.approve(r)
		same("a removed document", true)
	})
	if len(baselines) == 2 && baselines[0] != baselines[1] {
		t.Error("SQLite and PostgreSQL rank differently")
	}
}

func TestCollectionsAreRankedTogether(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publish("public", "a.md", "router outage", "b.md", "router")
		f.publish("internal", "c.md", "router outage escalation")
		f.finds("internal public", "router outage escalation", "c.md a.md b.md")
	})
}
