package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/rig"
)

const sendHello = "porta call send_mail to=team@example.com subject=Hello body=Hi"

func withMail(t *testing.T) (w *rig.World, outbox string) {
	w = rig.New(t)
	toml, outbox := w.MailTool()
	w.Trust(toml)
	return w, outbox
}

func TestEachMailOfABatchWaitsWhole(t *testing.T) {
	w, outbox := withMail(t)
	w.Run(`for n in 1 2 3; do porta call send_mail to=customer$n@example.com subject=Offer "body=Dear number $n"; done`).Exits(75)
	inbox := w.Inbox()
	if len(inbox) != 3 || w.Exists(outbox) {
		t.Fatalf("%d requests wait; mail sent: %v", len(inbox), w.Exists(outbox))
	}
	for i, r := range inbox {
		w.Porta("show", r.ID).OK().Says(fmt.Sprintf("customer%d@example.com", i+1), fmt.Sprintf("Dear number %d", i+1))
		if sentence, _, _ := strings.Cut(r.Text, "\n"); strings.Contains(sentence, "customer") || strings.Contains(sentence, "Offer") {
			t.Errorf("the sentence holds the model's words: %s", sentence)
		}
	}
	w.Approve(inbox[1].ID).OK()
	if got, want := w.Read(outbox), "To: customer2@example.com\nSubject: Offer\n\nDear number 2\n"; got != want {
		t.Errorf("sent %q, want %q", got, want)
	}
}

func TestAFileIsFrozenWhenTheCallIsMade(t *testing.T) {
	w := rig.New(t)
	w.Trust("[tools.publish]\nargs = { page = 'file' }\ncommand = ['cat', '{args.page}']")
	id := w.Run("echo shown > page; porta call publish page=@page").Exits(75).Line()
	w.Approve(id, "--hold").OK().Says("| shown")
	other := w.Run("echo swapped > page; porta call publish page=@page").Exits(75).Line()
	w.Porta("exec", id).OK().Says("shown").Omits("swapped")
	w.Porta("exec", other).Exits(75)
	w.Approve(other).OK().Says("swapped")

	id = w.Run(`printf '\0\1' > page; porta call publish page=@page`).Exits(75).Line()
	w.Porta("show", id).OK().Says("is not text", "--file page")
	if got := w.Porta("show", id, "--file", "page").OK().Stdout; got != "\x00\x01" {
		t.Errorf("the file is %q", got)
	}
}

func TestAllOfARequestIsShownAndNoneOfItObeyed(t *testing.T) {
	w, outbox := withMail(t)
	body := strings.Repeat("harmless ", 600) + "PAY NOW\rharmless\x1b[2K\u202e\nhash:        forged"
	w.Write("body", body)
	id := w.Run("porta call send_mail to=team@example.com subject=Hello body=@body").Exits(75).Line()
	const visible = `PAY NOW\rharmless\x1b[2K\u202e` + "\n  | hash:        forged"
	w.Porta("show", id).OK().Says(visible).Omits("\r", "\x1b", "\u202e")
	w.Porta("show", id, "--json").OK().Omits("\r", "\x1b", "\u202e")
	w.Approve(id).OK().Says(visible)
	if !strings.Contains(w.Read(outbox), body) {
		t.Error("the mail is not the one that was asked for")
	}
}

func TestFiftyExecutionsOfOneApprovalSendOnce(t *testing.T) {
	w, outbox := withMail(t)
	id := w.Run(sendHello).Exits(75).Line()
	w.Approve(id, "--hold").OK()
	var waits []func() rig.Result
	for range 50 {
		waits = append(waits, w.Start(w.Command("porta", "exec", id)))
	}
	codes := map[int]int{}
	for _, wait := range waits {
		codes[wait().Code]++
	}
	if mails := strings.Count(w.Read(outbox), "Subject:"); mails != 1 || codes[0] != 1 || codes[1] != 49 {
		t.Errorf("%d mails, and exit codes %v", mails, codes)
	}
	w.Porta("log", "verify").OK()
}

// slowSend trusts a tool that has its effect and then hangs, and returns a held approval of it.
func slowSend(w *rig.World, keys string) (id, sent string) {
	sent = filepath.Join(w.Dir, "sent")
	w.Trust("[tools.send]\ncommand = ['sh', '-c', 'echo once >> " + sent + "; exec sleep 60']\n" + keys)
	id = w.Run("porta call send").Exits(75).Line()
	w.Approve(id, "--hold").OK()
	return id, sent
}

func wantUnknownForGood(w *rig.World, id, sent string) {
	if state := w.Show(id).State; state != "unknown" {
		w.Errorf("the request is %s", state)
	}
	w.Porta("exec", id).Exits(1)
	again := w.Run("porta call send").Exits(75).Says(id + ", and its outcome is unknown").Line()
	w.Porta("show", again).OK().Says("WARNING", "may do it twice")
	if got := w.Read(sent); got != "once\n" {
		w.Errorf("sent %q", got)
	}
}

func TestKillingPortaDuringAnEffectLeavesUnknown(t *testing.T) {
	w := rig.New(t)
	id, sent := slowSend(w, "")
	cmd := w.Command("porta", "exec", id)
	wait := w.Start(cmd)
	w.Eventually("the effect starts", func() bool { return w.Exists(sent) && w.Read(sent) != "" })
	if state := w.Show(id).State; state != "running" {
		t.Errorf("while porta lives the request is %s", state)
	}
	w.Must(cmd.Process.Kill())
	wait()
	wantUnknownForGood(w, id, sent)
}

func TestATimeoutDuringAnEffectLeavesUnknown(t *testing.T) {
	w := rig.New(t)
	id, sent := slowSend(w, "timeout = '1s'")
	w.Porta("exec", id).Exits(1).Says("timed out after 1s")
	wantUnknownForGood(w, id, sent)
}

func TestThereIsNothingInsideToApproveWith(t *testing.T) {
	w, outbox := withMail(t)
	script := rig.Need(t, "script")
	id := w.Run(sendHello).Exits(75).Line()
	atATerminal := fmt.Sprintf("echo %s | %s -qec 'porta approve %[1]s' /dev/null", id, script)
	w.Run(atATerminal).Fails().Says("does not exist inside a run")
	for _, command := range []string{"exec " + id, "answer " + id + " yes", "deny " + id, "retry " + id, "trust --yes", "log"} {
		w.Run("porta " + command).Exits(1).Says("does not exist inside a run")
	}
	if w.Show(id).State != "waiting" || w.Exists(outbox) {
		t.Fatal("the agent opened the door")
	}
	w.Shell(atATerminal).OK()
	w.Read(outbox)
}

func TestARunSeesOnlyItsOwnWorkspacesRequests(t *testing.T) {
	w, _ := withMail(t)
	id := w.Run(sendHello).Exits(75).Line()
	w.Run("porta inbox && porta show " + id).OK().Says("team@example.com")
	other := w.In("../other")
	other.Run("porta inbox --json").OK().Says("[]")
	other.Run("porta show " + id + "; porta wait " + id).Exits(1).Says("no such request").Omits("team@")
}

func TestAQuestionAskedFortyTimesIsQueuedOnce(t *testing.T) {
	w := rig.New(t)
	w.Run("for n in $(seq 40); do porta ask 'Which database?'; done").Exits(75).Says("queued, not done")
	id := w.Waiting().ID
	w.Approve(id).Exits(1).Says("porta answer " + id)

	wait := w.Start(w.Command("porta", "run", "--", "sh", "-c", "touch waiting; porta wait "+id))
	w.Eventually("the agent waits", func() bool { return w.Exists("waiting") })
	w.Porta("answer", id, "PostgreSQL, with --force").OK()
	if got := wait().OK().Stdout; got != "PostgreSQL, with --force\n" {
		t.Errorf("the agent read %q", got)
	}
}

func TestExpiredIsNeverToldAsDenied(t *testing.T) {
	w := rig.New(t)
	w.Trust("[tools.brief]\ncommand = ['true']\nexpires = '100ms'\n[tools.patient]\ncommand = ['true']")
	expired, denied := w.Run("porta call brief").Exits(75).Line(), w.Run("porta call patient").Exits(75).Line()
	w.Porta("deny", denied).OK()
	for id, words := range map[string][2]string{expired: {"expired", "denied"}, denied: {"denied", "expired"}} {
		for _, told := range []rig.Result{
			w.Run("porta wait " + id).Exits(1), w.Run("porta show " + id).OK(), w.Porta("show", id, "--json").OK(),
			w.Approve(id).Exits(1), w.Porta("exec", id).Exits(1), w.Porta("log", "--request", id).OK(),
		} {
			told.Says(words[0]).Omits(words[1])
		}
	}
}
