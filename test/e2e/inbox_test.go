//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"porta/test/rig"
)

const (
	inboxOpens = "or q to quit: "
	inboxAsks  = "[q]uit?"
)

// A mailroom is a World with a tool that sends mail.
type mailroom struct {
	*rig.World
	outbox string
}

func newMailroom(t *testing.T) mailroom {
	w := rig.New(t)
	toml, outbox := w.MailTool()
	w.Trust(toml)
	w.Env = append(w.Env, "TERM=xterm")
	return mailroom{w, outbox}
}

func (m mailroom) queue(body string) (id string) {
	m.Helper()
	return m.Porta("call", "send_mail", "to=team@example.com", "subject=News", "body="+body).Exits(75).Line()
}

func TestSteppingThroughTheInbox(t *testing.T) {
	m := newMailroom(t)
	approved, denied, left, elsewhere := m.queue("first"), m.queue("second"), m.queue("third"), m.queue("fourth")
	question := m.Porta("ask", "Which branch?").Exits(75).Line()
	c := newConsole(m.World)
	c.types("PAGER=cat porta inbox\n").sees(approved, question, inboxOpens)
	c.types("\n").sees("1 of 5", "first", inboxAsks)
	for _, slip := range []string{"y", "", denied} {
		c.types("a\n").sees("type the request's id")
		c.types(slip+"\n").sees("nothing was approved", inboxAsks)
	}
	c.types(approved + "\n").sees(inboxAsks)
	if m.Exists(m.outbox) {
		t.Fatal("the mail went before its id was typed back")
	}
	c.types("a\n"+approved+"\n").sees("2 of 5", "second", inboxAsks)
	c.types("d\n").sees("A reason")
	c.types("\x04").sees("nothing was denied", inboxAsks)
	c.types("n\n").sees("3 of 5", inboxAsks)
	c.types("p\n").sees("2 of 5", inboxAsks)
	c.types("p\n").sees("2 of 5", inboxAsks)
	c.types("d\nnot today\n").sees("is denied", "3 of 5", inboxAsks)
	c.types("r\n").sees("3 of 5", "third", inboxAsks)
	m.Porta("deny", elsewhere).OK()
	c.types("\n").sees("5 of 5", "Which branch?", "[a]nswer", inboxAsks)
	c.types("a\n").sees("Your answer")
	c.types(strings.Repeat("long ", 1000)+"\n").sees("nothing was answered", inboxAsks)
	c.types("a\nmain\n").sees("is answered", "1 still waiting", "owner> ")

	if sent := m.Read(m.outbox); strings.Count(sent, "To: ") != 1 || !strings.Contains(sent, "first") {
		t.Errorf("the outbox holds %q", sent)
	}
	if reason, answer, waiting := m.Show(denied).Reason, m.Show(question).Result, m.Waiting().ID; !strings.Contains(reason, "not today") || answer != "main" || waiting != left {
		t.Errorf("the reason is %q, the answer %q, and %s waits", reason, answer, waiting)
	}

	c.types("PAGER=cat porta inbox\n\n").sees("1 of 1", inboxAsks)
	m.Porta("deny", left).OK()
	c.types("a\n"+left+"\n").sees("nothing is waiting", "owner> ")
	if strings.Contains(m.Read(m.outbox), "third") {
		t.Error("a request was approved after it was denied")
	}
}

func TestTheInboxesColours(t *testing.T) {
	m := newMailroom(t)
	m.queue("\x1b]0;title\x07\x1b[2J\x1b[35m\rhidden\u202e\n+plus\n@@ -1 +1 @@\n-old\n+new\nWARNING: none")
	c := newConsole(m.World)
	read := func(setting string) string {
		screen := c.types(setting + " PAGER=cat porta inbox\n\nq\n").sees("1 still waiting")
		c.sees("owner> ")
		return strings.ReplaceAll(screen, "\r\n", "\n")
	}
	coloured := read("")
	for _, want := range []string{"\x1b[31m-old", "\x1b[32m+new", "\x1b[0m+plus", "\x1b[0mWARNING: none", `\x1b]0;title\x07\x1b[2J\x1b[35m\rhidden\u202e`} {
		if !strings.Contains(coloured, want) {
			t.Errorf("%q is not in %q", want, coloured)
		}
	}
	own := regexp.MustCompile("\x1b\\[(0|1|2|31|32|36|1;31)m")
	for _, screen := range []string{own.ReplaceAllString(coloured, ""), read("NO_COLOR=1"), read("TERM=dumb")} {
		if strings.ContainsAny(screen, "\x1b\x07\r\u202e") || !strings.Contains(screen, "  | +new") {
			t.Errorf("the screen got %q", screen)
		}
	}
}

func TestTheInboxOnlyListsUnlessTheOwnerIsAtIt(t *testing.T) {
	m := newMailroom(t)
	id := m.queue("hello")
	c := newConsole(m.World)
	for _, line := range []string{"porta inbox | cat", "porta inbox --json", "NO_COLOR=1 porta inbox --list", "NO_COLOR=1 porta inbox </dev/null", "porta run -- porta inbox"} {
		if screen := c.types(line + "\n").sees("owner> "); !strings.Contains(screen, id) || strings.Contains(screen, inboxOpens) || strings.Contains(screen, "\x1b[36m") {
			t.Errorf("%s showed %q", line, screen)
		}
	}
	c.types("porta inbox\n").sees("\x1b[36m"+id, inboxOpens)
	c.types("\x04").sees("owner> ")
}

func TestTheInboxesPager(t *testing.T) {
	m := newMailroom(t)
	m.Use("less")
	var long strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&long, "line %d.\n", i)
	}
	id := m.queue(long.String())
	c := newConsole(m.World)
	before := c.settings()
	c.types("porta inbox\n").sees(inboxOpens)
	c.types("\n").sees("line 0.")
	c.types("\x03")
	m.Eventually("less shows the end", func() bool { // It drops what is typed while it handles an interrupt.
		c.types("G")
		c.mu.Lock()
		defer c.mu.Unlock()
		return strings.Contains(c.unseen, "line 4999.")
	})
	if screen := c.types("q").sees(inboxAsks); strings.Contains(screen, "line 2500.") {
		t.Error("nothing was paged")
	}
	c.types("r\n").sees("line 0.")
	c.types("q").sees(inboxAsks)
	c.types("q\n").sees("owner> ")
	if after := c.settings(); after != before {
		t.Errorf("the terminal was %q and is now %q", before, after)
	}

	c.types("PAGER=false porta inbox\n\n").sees("the pager failed", inboxAsks)
	c.types("a\n").sees("it was not shown whole", inboxAsks)
	c.types("q\n").sees("owner> ")

	// The same script runs as the pager only from where no run can write.
	const script = "#!/bin/sh\necho \"the script\" ran; cat >/dev/null\n"
	for dir, runs := range map[string]bool{m.Workspace: false, m.Dir: true} {
		m.Write(dir+"/bin/pager", script)
		screen := c.types("(cd /dev; PAGER=pager PATH=" + dir + "/bin:$PATH porta inbox)\n\nq\n").sees("1 still waiting")
		if c.sees("owner> "); strings.Contains(screen, "the script ran") != runs || strings.Contains(screen, "line 4999.") == runs {
			t.Errorf("a pager in %s: the screen ends with %q", dir, screen[max(0, len(screen)-300):])
		}
	}
	if m.Waiting().ID != id {
		t.Error("reading answered the request")
	}
}

func TestCompletionKnowsIDs(t *testing.T) {
	offered := func(w *rig.World, words ...string) string {
		lines := strings.Fields(w.Porta(append([]string{"__completeNoDesc"}, words...)...).OK().Stdout)
		return strings.Join(lines[:len(lines)-1], " ")
	}
	if got := offered(rig.New(t), "approve", ""); got != "" {
		t.Errorf("with no state, %q is offered", got)
	}
	m := newMailroom(t)
	waiting, held, denied := m.queue("waits"), m.queue("held"), m.queue("denied")
	question := m.Porta("ask", "Which branch?").Exits(75).Line()
	m.Approve(held, "--hold").OK()
	m.Porta("deny", denied).OK()
	m.Porta("run", "--", "true", "$(touch expanded)", "\x1b[2J").OK()
	run := rig.Decode[[]struct{ ID string }](m.Porta("runs", "--json").OK())[0].ID
	for line, want := range map[string][]string{
		"approve ": {waiting}, "approve --hold " + waiting[:9]: {waiting}, "approve " + waiting + " ": nil, "approve !": nil,
		"answer ": {question}, "exec ": {held}, "retry ": {denied},
		"deny ": {waiting, held, question}, "wait ": {waiting, held, question}, "show ": {waiting, held, question, denied},
		"report ": {run}, "diff ": {run}, "undo ": {run}, "undo -- ": nil,
	} {
		if got := offered(m.World, strings.Split(line, " ")...); got != strings.Join(want, " ") {
			t.Errorf("after %q, got %q, want %q", line, got, want)
		}
	}
	m.Porta("__complete", "undo", "").OK().Says("touch expanded").Omits("\x1b")

	const library = "/usr/share/bash-completion/bash_completion"
	if !m.Exists(library) {
		rig.Missing(t, "bash-completion")
	}
	m.Run("true").OK()
	c := newConsole(m.World)
	c.types("set -o emacs; . " + library + "; source <(porta completion bash)\n").sees("owner> ")
	c.types("porta approve \t").sees(waiting)
	c.types("\x15porta undo \t\t\t").sees(run, "touch expanded")
	c.types("\x15exit\n").sees("exit") // In the middle of a completion, bash can miss the hang-up that ends a console.
	if m.Exists("expanded") {
		t.Error("the shell ran a description")
	}
}
