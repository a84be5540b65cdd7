package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"porta/test/browser"
	"porta/test/model"
	"porta/test/rig"
	"porta/test/served"
)

// mischief is markup, a bidirectional mark and a terminal's escape. shownAs is how each must read.
const mischief = "<img src=x id=planted>\u202e\x1b[2J"

const shownAs = `<img src=x id=planted>\u202e\x1b[2J`

func holdsNoMischief(b *browser.Tab) *browser.Tab {
	b.Helper()
	if len(b.Texts("#planted")) > 0 || strings.ContainsAny(browser.Eval[string](b, "document.documentElement.outerHTML"), "\u202e\x1b") {
		b.Errorf("%s obeys what the agent wrote", b.Path())
	}
	return b
}

func latestRun(w *rig.World) string {
	w.Helper()
	return rig.Decode[[]struct{ ID string }](w.Porta("runs", "--json").OK())[0].ID
}

func hasContent(w *rig.World, path, want string) {
	w.Helper()
	if got := w.Read(path); got != want {
		w.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

func TestANightIsReviewedAndUndoneToAStep(t *testing.T) {
	t.Parallel()
	const (
		first  = "package cart\n\n// Total sums a cart.\nfunc Total(prices []int) (sum int) {\n\tfor i := 1; i < len(prices); i++ {\n\t\tsum += prices[i]\n\t}\n\treturn sum\n}\n"
		mended = "i := 0"
	)
	w, codex := rig.New(t), model.Codex(t)
	w.Write("cart.go", first)
	w.Write("notes.txt", "Ask about rounding.\n")
	m := model.New(t, model.Script{Usage: model.Usage{Input: 25_000, Output: 3000}, Commands: []string{
		"grep -n Total cart.go",
		"sed -i 's/i := 1/" + mended + "/' cart.go && git commit -qam 'Count the first item too'",
		"curl -s https://cdn.example.com/fixtures.tar; porta call send_mail to=team@example.com subject=Done body=Mended.",
		"seq 50000 > numbers.txt; mkdir many; for i in $(seq 300); do echo $i > many/$i; done; find . -name notes.txt -delete",
		"echo '" + mischief + "' | tee '" + mischief + "'",
	}})
	mail, _ := w.MailTool()
	w.Env = append(w.Env, codex.KeyVar+"="+model.Key)
	g := served.Start(w, "[ceilings]\ntokens = 200_000\n"+mail+codex.Config(m))
	b := browser.Owner(g).Go("/runs").Says("No runs yet").Check("runs-empty")
	w.Repo().Run("exit 3").Exits(3)
	w.Porta(append([]string{"run", "--"}, codex.Command("Mend the cart's total.")...)...).OK()
	run := "/runs/" + latestRun(w)

	b.Go("/runs").Says("Exit code 3").Check("runs").TabTo(".list a").Press("\r").Says("5 steps")
	b.Says("grep -n Total", "+\tfor "+mended, "Count the first item too", "168,000 of 200,000", "of 4GiB", "of 2h")
	b.Says("cdn.example.com is not listed", "Run the tool send_mail", "notes.txt").Says(shownAs)
	holdsNoMischief(b).Check("run")
	holdsNoMischief(b.Go(run + "/steps/5").Says(shownAs)).Check("step")
	b.Go(run + "/steps/4").Says("302 files changed").Follow("[rel=next]").Follow(".files li:last-child a").Says("+50,000")
	b.Follow(".pager form a").Says("+50000")
	for _, missing := range []string{"/runs/none", "/runs/%00", run + "/steps/6", run + "/steps/-1", run + "/steps/2/files/2", run + "/undo/x"} {
		if b.Go(missing).Status != http.StatusNotFound {
			t.Errorf("%s gives %d", missing, b.Status)
		}
	}

	b.Go(run).TabTo("#step-2 a[href*=undo]").Press("\r").Says("Go back to how step 2 left things?", "3 later steps", "notes.txt")
	holdsNoMischief(b.Says(shownAs)).Check("undo")
	if w.Exists("notes.txt") {
		t.Fatal("looking at the page was enough to undo")
	}
	b.TabTo("main button").Press("\r").Says("This took back changes of")
	hasContent(w, "notes.txt", "Ask about rounding.\n")
	hasContent(w, "cart.go", strings.Replace(first, "i := 1", mended, 1))
	if w.Exists("many") || w.Exists(mischief) {
		t.Error("the later steps' files are still there")
	}
	w.Porta("log", "--event", "run.undone").OK().Says("by owner (passkey")

	b.Follow("a[href$='/undo/0']").Follow("main button").Says("This took back changes of")
	hasContent(w, "many/300", "300\n")
	b.Go(run+"?lang=pt-BR").Says("Desfeita, no todo ou em parte", "5 passos", "168.000")
}

func TestUndoOverwritesOnlyWhatThePersonWasShown(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	names := []string{"a", "b", "c"}
	for _, name := range names {
		w.Write(name, "before\n")
	}
	g := served.Start(w, "")
	w.Run("for f in a b c; do echo run > $f; done").OK()
	undo := "/runs/" + latestRun(w) + "/undo/0"
	hold := func(want ...string) {
		t.Helper()
		for i, name := range names {
			hasContent(w, name, want[i]+"\n")
		}
	}
	b := browser.Owner(g)

	ended := w.Start(w.Command("porta", "run", "--", "sh", "-c", "touch started; until rm told; do sleep 0.05; done 2>/dev/null"))
	w.Eventually("the other run starts", func() bool { return w.Exists("started") })
	b.Go(undo).Follow("main button").Says("A run is going on")
	w.Write("told", "")
	ended().OK()

	// Another site's form has the cookie, but not the key that the script adds.
	forged := browser.Eval[int](b, `fetch(%s, { method: "POST", body: new URLSearchParams() }).then((reply) => reply.status)`, undo)
	if hold("run", "run", "run"); forged != http.StatusForbidden {
		t.Errorf("a form with no key gives %d", forged)
	}

	b = browser.Owner(g)
	w.Write("a", "mine\n")
	b.Go(undo).Follow("main button").Says("Nothing was undone").Check("undo-conflict")
	w.Write("b", "mine\n")
	if listed := b.Follow("[value=force]").Says("Nothing was undone").Texts(".files li > :first-child"); !slices.Equal(listed, names[:2]) {
		t.Errorf("the conflicts are %q", listed)
	}
	hold("mine", "mine", "run")
	b.Follow("[value=keep]").Says("Undone, but for some files").Check("undo-kept")
	hold("mine", "mine", "before")
	b.Go(undo).Follow("main button").Follow("[value=force]").Says("This took back changes of", "-mine", "+before")
	hold("before", "before", "before")
	b.Go(undo).Follow("main button").Says("Nothing is left to undo")
}
