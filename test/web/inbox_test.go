package web

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/test/browser"
	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

// ownersInbox serves a folder with no porta.toml, and returns the owner's tab and a workspace beside that folder.
func ownersInbox(t *testing.T) (*browser.Tab, *rig.World) {
	t.Parallel()
	w := rig.New(t)
	g := (&served.Gateway{World: w}).Replica()
	w.Eventually("porta serve prints the link", func() bool { return strings.Contains(g.Messages(), browser.Pages(g)+"/inbox") })
	return browser.Owner(g), workspaceBeside(w, "blog")
}

func workspaceBeside(w *rig.World, name string) *rig.World {
	dir := filepath.Join(w.Home, name)
	w.Write(filepath.Join(dir, "README.md"), "# "+name+"\n")
	return w.In(dir)
}

func withMail(w *rig.World) (outbox string) {
	toml, outbox := w.MailTool()
	w.Trust(toml)
	return outbox
}

func askToMail(w *rig.World, to, subject, body string) (id string) {
	w.Helper()
	return w.Porta("call", "send_mail", "to="+to, "subject="+subject, "body="+body).Exits(75).Line()
}

func wantState(w *rig.World, id, state string) {
	w.Helper()
	if r := w.Show(id); r.State != state {
		w.Fatalf("request %s is %s (%s), want %s", id, r.State, r.Reason, state)
	}
}

func wantTexts(b *browser.Tab, selector string, want ...string) {
	b.Helper()
	if got := b.Texts(selector); !slices.Equal(got, want) {
		b.Errorf("%s holds %q, want %q", selector, got, want)
	}
}

const releaseNote = "Hello,\n\nVersion 2.4 is out. Search is twice as fast, and drafts are now saved as you type.\n\nThe notes are at https://example.com/blog/2.4.\n\nThe blog"

func TestMailIsApprovedFromALiveInbox(t *testing.T) {
	b, w := ownersInbox(t)
	outbox := withMail(w)
	b.Says("Nothing is waiting").Check("inbox-empty")

	first := askToMail(w, "readers@example.com", "Version 2.4 is out", releaseNote)
	second := askToMail(w, "readers@example.com", "A correction", "It is 2.5.")
	b.Says("2 requests wait") // With no reloading.
	wantTexts(b, ".gist", "readers@example.com · Version 2.4 is out", "readers@example.com · A correction")

	b.Follow("a.request").Says("Cannot be taken back", "never approved before: readers@example.com").Check("mail")
	wantTexts(b, ".mail dd", "readers@example.com", "Version 2.4 is out")
	wantTexts(b, ".mail .body", releaseNote)
	if w.Exists(outbox) {
		t.Fatal("looking at it sent it")
	}
	b.Follow("#approve").Says("Done", "Approved by owner (passkey").Omits("Your decision").Check("mail-done")
	if sent := w.Read(outbox); sent != "To: readers@example.com\nSubject: Version 2.4 is out\n\n"+releaseNote+"\n" {
		t.Errorf("the outbox holds %q", sent)
	}
	wantState(w, first, "done")

	b.Follow(".outcome a").Says("A correction").Omits("never approved before")
	tooLong := strings.Repeat("é", 600)
	wantTexts(b.Fill("textarea", tooLong).Follow("#deny").Says("Shorten it"), "textarea", tooLong)
	b.Go("/requests/"+second).Fill("textarea", "Wait for Monday.\nThen ask again.").Follow("#deny").Says("Denied by owner", "Nothing was done", "Wait for Monday.").Check("mail-denied")
	if r := w.Show(second); r.State != "denied" || r.Reason != "Wait for Monday.\nThen ask again." || strings.Contains(w.Read(outbox), "correction") {
		t.Errorf("it is %s: %q", r.State, r.Reason)
	}
	b.Go("/requests/" + askToMail(w, "press@example.com", "Hello", "Hi")).Says("never approved before: press@example.com")
	b.Go("/inbox/answered").Check("inbox-ended")
	wantTexts(b, ".request .badge", "Denied", "Done")
}

func TestEverythingWorksFromTheKeyboard(t *testing.T) {
	b, w := ownersInbox(t)
	withMail(w)
	approved, denied := askToMail(w, "a@example.com", "One", "1"), askToMail(w, "b@example.com", "Two", "2")
	question := w.Porta("ask", "Should the old drafts be kept?\n\nThey take 2 GB, and none was opened this year.").Exits(75).Line()

	b.Go("/inbox").TabTo(".skip").Press("\r").TabTo("a.request")
	askToMail(w, "c@example.com", "Three", "3")
	b.Says("4 requests wait").Press("\r").Says("Your decision") // The focus has outlived the change.
	b.TabTo("#approve").Press("\r").Says("Approved by")
	b.TabTo(".outcome a").Press("\r").Says("Two").TabTo("textarea").Press("no").TabTo("#deny").Press("\r").Says("Denied by")
	b.TabTo(".outcome a").Press("\r").Says("Should the old drafts be kept?").Omits("Approve").Check("question")
	b.TabTo("textarea").Press("Keep them.").TabTo("#answer").Press("\r").Says("Answered by", "Keep them.")

	wantState(w, approved, "done")
	wantState(w, denied, "denied")
	w.Porta("wait", question).OK().Says("Keep them.")
}

func TestEachWorkspaceIsJudgedByItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tool := func(word string) string { return fmt.Sprintf("[tools.say]\ncommand = ['echo', %q]\n", word) }
	b, other := browser.Owner(served.Start(w, tool("served"))), workspaceBeside(w, "other")
	other.Trust(tool("other"))
	id := other.Porta("call", "say").Exits(75).Line()

	other.Write("porta.toml", tool("planted"))
	b.Go("/requests/"+id).Follow("#approve").Says("porta could not carry that out", "trusted", "Your decision")
	wantState(w, id, "waiting")
	other.Write("porta.toml", tool("other"))
	b.Follow("#approve")
	wantTexts(b, ".card.code", "other")

	id = other.Porta("call", "say").Exits(75).Line()
	b.Go("/requests/" + id).Says("The same thing was already done")
	other.Trust(tool("changed"))
	b.Follow("#approve").Says("Cancelled", "is stale").Omits("What the tool said")
}

func TestOutcomesAreTrueAndAnUnknownOneIsSettled(t *testing.T) {
	b, w := ownersInbox(t)
	effects := filepath.Join(w.Dir, "effects")
	w.Trust(`
[tools.deploy]
command = ["sh", "-c", "echo the disk is full; exit 3"]
[tools.charge]
args    = { cents = "int" }
command = ["sh", "-c", "echo once >> ` + effects + `; kill -9 $$"]`)
	b.Go("/requests/"+w.Porta("call", "deploy").Exits(75).Line()).Follow("#approve").Says("Failed", "the disk is full").Check("failed")

	for i, outcome := range []string{"done", "failed"} {
		id := w.Porta("call", "charge", fmt.Sprint("cents=", 500+i)).Exits(75).Line()
		b.Go("/requests/" + id)
		w.Approve(id, "--hold").OK()
		b.Says("Approved, not done").Follow("#approve").Says("Outcome unknown") // The page follows what the terminal does.
		b.Go("/inbox").Says("Not finished").Follow("a.request")
		if i == 0 {
			b.Check("unknown")
		}
		b.Follow("[value="+outcome+"]").Says("Settled by owner", "person found that it").Omits("Did it happen?")
		wantState(w, id, outcome)
	}
	if got := w.Read(effects); got != "once\nonce\n" {
		t.Errorf("the effects are %q", got)
	}
	b.Go("/inbox").Says("Nothing is waiting")
	w.Porta("log", "verify").OK()
}

func TestLongInboxFollowsAnotherReplica(t *testing.T) {
	t.Parallel()
	g := served.Start(rig.New(t), `
serve.database      = "`+database.Postgres(t)+`"
profiles.chat.tools = ["refund"]
[tools.refund]
args     = { cents = "int", note = "line" }
command  = ["true"]
approver = "staff"`+served.NoLimits)
	b, other := browser.Owner(g).Says("Nothing is waiting"), g.Replica()
	accounts := []served.Conversation{other.Open("A-1", "chat"), other.Open("A-2", "chat")}
	var made []string
	for i := range 60 {
		note := fmt.Sprintf("Outage %d", i)
		accounts[i/45].Call("refund", served.Object{"cents": 100, "note": note}).Is("waiting")
		made = append(made, "cents: 100 · note: "+note)
	}
	b.Says("60 requests wait")
	wantTexts(b, ".group:not(#piles) h2", "Account A-1", "Account A-2")
	wantTexts(b, ".gist", made[:50]...)
	wantTexts(b.Follow("[rel=next]"), ".gist", made[50:]...)
	wantTexts(b.Follow(".group h2 a").Says("15 requests wait"), ".gist", made[45:]...)

	for path, status := range map[string]int{"/inbox?after=x": http.StatusBadRequest, "/inbox?account=%00": http.StatusBadRequest, "/requests/none": http.StatusNotFound} {
		if b.Go(path); b.Status != status {
			t.Errorf("%s gives %d", path, b.Status)
		}
	}
	b.Go("/nowhere").Says("There is no page").Check("refusal").Go("/inbox")
	g.Stop()
	b.Says("porta does not answer")
}
