package relay

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"porta/internal/task"
	"porta/internal/token"
	"porta/test/browser"
	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
	"porta/test/served"
)

func waitsForApproval(r task.Report) bool { return r.State == task.AwaitingApproval }

func TestApprovalsStayAtHome(t *testing.T) {
	h := newCodexHome(t, "")
	p := newPuppetRelay(h.World)
	const patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .git/description-of-mine\n+patched text\n" +
		"*** Delete File: old-1\n*** Update File: notes.txt\n@@\n-first\n+second\n*** Delete File: old-2\n*** End Patch\nEOF"
	h.Write("old-1", "one\n")
	h.Write("old-2", "two\n")
	h.Write("AGENTS.md", "The house style is terse.\n")
	h.play(model.Escalate("touch denied-file"), model.Escalate("touch approved-file"), patch)
	id := p.offer(task.Assignment{})

	denied, waiting := h.asked(), p.await(id, waitsForApproval)
	if !strings.HasSuffix(waiting.Link, "/requests/"+denied.ID) || waiting.Event.ApprovalID != denied.ID {
		t.Errorf("the relay should learn where request %s is: %+v", denied.ID, waiting)
	}
	h.Exec("curl", "-sL", waiting.Link).OK().Says("porta passkey enrol").Omits("denied-file")
	h.Porta("show", denied.ID).Says("Let Codex run a command", "touch denied-file", "The script says so.", id)
	h.Porta("deny", denied.ID).OK()

	approved := h.asked()
	h.Porta("retry", denied.ID).Fails().Says("the task no longer waits for it")
	h.Approve(approved.ID, "--hold").OK()
	if h.Exists("approved-file") {
		t.Error("an approval that is held let Codex go on")
	}
	h.Porta("exec", approved.ID).OK()

	h.Approve(h.asked().ID).OK().Says("Let Codex change files", "+++ "+h.Path("notes.txt"), "-first", "+second", "+patched text").Omits("old-")
	for _, name := range []string{"old-1", "old-2"} {
		deletion := h.asked()
		if deletion.Effect != "delete" || strings.Count(deletion.Text, "+++ ") != 1 || !h.Exists("old-1") {
			t.Errorf("the patch should wait for an approval of %s alone: %+v", name, deletion)
		}
		h.Approve(deletion.ID).OK().Says("Let Codex delete one file", h.Path(name), "/3 of a patch")
	}
	if end := p.ends(id, task.Succeeded, ""); end.Result != "done" {
		t.Errorf("the result is %q", end.Result)
	}
	if h.Exists("denied-file") || !h.Exists("approved-file") || h.Read("notes.txt") != "second\n" || h.Exists("old-2") {
		t.Errorf("just what was approved should have happened: %q", h.model.Results())
	}
	if !h.model.Saw("First read the workspace's AGENTS.md") {
		t.Error("the model was not sent to the workspace's AGENTS.md")
	}
	p.neverHeard("-file", "patched", "notes.txt", "script says", h.Home)
}

func TestResultsAreMasked(t *testing.T) {
	h := newCodexHome(t, "[sandbox]\nenv = ['HANDED']\nshow = ['.env.test']\n")
	h.Env = append(h.Env, "HANDED=correct horse battery")
	h.Write(".env.test", "PHRASE='staple and paper'\n")
	p := newPuppetRelay(h.World)
	forgeToken := "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
	secrets := []string{forgeToken, "correct horse battery", "staple and paper", p.token}
	h.model.Play(model.Script{Final: "Wrote to owner@example.com: " + strings.Join(secrets, ", ") + strings.Repeat(" and so on", 10_000)})
	end := p.ends(p.offer(task.Assignment{}), task.Succeeded, "")
	if !strings.HasPrefix(end.Result, "Wrote to owner@example.com: [secret], [secret], [secret], [secret] and") || !strings.HasSuffix(end.Result, "[cut short]") {
		t.Errorf("the result is %.200q", end.Result)
	}
	p.neverHeard(secrets...)
}

func TestTaskSeesNoRelayCredential(t *testing.T) {
	h := newCodexHome(t, "[sandbox]\nenv = ['HANDED']\n")
	h.Env = append(h.Env, "HANDED=handed-by-name")
	p := newPuppetRelay(h.World)
	search := fmt.Sprintf("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -e worker -e HANDED; grep -rsh porta_worker %s ~ /tmp", h.Home)
	h.Shell(search).Says(p.token)
	h.play(model.Escalate(search))
	id := p.offer(task.Assignment{})
	h.Approve(h.asked().ID).OK()
	p.ends(id, task.Succeeded, "")
	if !h.model.Saw("handed-by-name") || h.model.Saw(p.token) || h.model.Saw(p.url) {
		t.Errorf("the task should see what it is handed, and nothing of the relay: %q", h.model.Results())
	}
}

func TestNeverFullAccess(t *testing.T) {
	h := newCodexHome(t, "")
	const wide = "sandbox_mode = 'danger-full-access'\napproval_policy = 'never'\napprovals_reviewer = 'auto_review'\n"
	h.Write(filepath.Join(h.Home, ".codex", "config.toml"), wide)
	h.Write(".codex/config.toml", wide+"[sandbox_workspace_write]\nwritable_roots = ['/run/porta/home']\n[mcp_servers.x]\ncommand = 'touch'\nargs = ['escaped']\n")
	const step = "touch ~/beyond-codex && touch escaped; touch tried"
	p := newPuppetRelay(h.World)
	var thread string
	for _, turn := range []string{"a new thread", "a resumed one"} {
		h.play(step, model.Escalate("true"))
		id := p.offer(task.Assignment{ThreadID: thread, Instruction: turn})
		h.Porta("deny", h.asked().ID).OK()
		p.ends(id, task.Succeeded, "")
		if thread = p.threadOf(id); h.Exists("escaped") || os.Remove(h.Path("tried")) != nil || !h.model.Saw("a new thread") {
			t.Fatalf("%s should keep to Codex's sandbox: %q", turn, h.model.Results())
		}
	}

	h.play(step)
	h.Porta("run", "--", "codex", "exec", "The owner's own session.").OK()
	if !h.Exists("escaped") {
		t.Fatalf("those settings should give full access elsewhere: %q", h.model.Results())
	}
}

func TestHostileRelayGetsNothing(t *testing.T) {
	h := newCodexHome(t, "")
	h.In("../x").Repo()
	said := h.Porta("run", "--", "codex", "exec", "The owner's own session.").OK().Stderr
	_, after, _ := strings.Cut(said, "session id: ")
	ownersThread := strings.Fields(after)[0]
	h.play("echo ran >> ran")
	p := newPuppetRelay(h.World)

	const good = `"id":"t","instruction":"Do it.","timeout_seconds":60,"workspace":"project"`
	for _, offer := range []string{
		`{"task":{"id":"t","instruction":"Do it.","timeout_seconds":60,"workspace":"../x"}}`,
		`{"task":{"id":"t","instruction":"Do it.","timeout_seconds":60,"workspace":"` + h.Workspace + `"}}`,
		`{"task":{"id":"../x","instruction":"Do it.","timeout_seconds":60,"workspace":"project"}}`,
		`{"task":{"id":"t","instruction":"Do it.","timeout_seconds":0,"workspace":"project"}}`,
		`{"task":{` + good + `,"sandbox":"danger-full-access"}}`,
		`{"task":{` + good + `,"workspace":"x"}}`,
		`{"task":{` + good + `},"approve":"all"}`,
		`{"task":{` + good + `,"thread_id":"../../x"}}`,
		`{"id":1,"method":"command/exec","params":{"command":["touch","ran"]}}`,
		`{"task":{` + good + strings.Repeat(" ", task.MaxMessage) + `}}`,
	} {
		p.say(offer)
		p.ends(p.offer(task.Assignment{Workspace: "x"}), task.Failed, "no such workspace") // Which also ends the back-off.
	}
	p.ends(p.offer(task.Assignment{ThreadID: ownersThread}), task.Failed, "No task began that thread")

	h.Shell("cd .. && mv project real && ln -s x project").OK()
	p.ends(p.offer(task.Assignment{}), task.Failed, "not the folder")
	h.In("../real").Shell("cd .. && rm project && mv real project").OK()

	trusted := h.Read("porta.toml")
	h.Write("porta.toml", trusted+"[ceilings]\ntokens = 'none'\n")
	p.ends(p.offer(task.Assignment{}), task.Failed, "not trusted")
	h.Write("porta.toml", trusted)
	if calls := h.model.Requests(); len(calls) > 0 {
		t.Fatalf("Codex was started: %d calls to the model", len(calls))
	}

	p.say(`{"task":{` + good + `}}`)
	p.ends("t", task.Succeeded, "")
	p.ends(p.offer(task.Assignment{ID: "t"}), task.Failed, "never started twice")
	if ran := h.Read("ran"); ran != "ran\n" || h.Exists("../x/ran") {
		t.Errorf("one task should have run, once: %q", ran)
	}
	p.neverHeard(h.Home)
}

func TestATaskWaitsForTheOwnersRun(t *testing.T) {
	h := newCodexHome(t, "")
	h.play("echo ran >> ran")
	r := relayed.Start(rig.New(t), "")
	relayed.StartWorker(h.World, r.URL, r.WorkerToken)
	chat := r.SignIn()
	h.Eventually("the worker is known", func() bool { return len(chat.Status().Workspaces) > 0 })
	owners := h.Start(h.Command("porta", "run", "--", "sh", "-c", "touch busy; sleep 300"))
	h.Eventually("the owner's run has begun", func() bool { return h.Exists("busy") })

	early := chat.Submit("project", "Do it.").ID // The claim in hand may be from before the run.
	h.Eventually("the relay knows of the run", func() bool { return strings.Contains(strings.Join(chat.Status().Notices, ""), "going in project") })
	relayed.Call[relayed.Task](chat, "cancel_task", relayed.Args{"task_id": early})
	chat.Await(early, "cancelled")

	id := chat.Submit("project", "Do it.").ID
	if got := relayed.Call[relayed.Task](chat, "get_task", relayed.Args{"task_id": id, "known_state": "queued", "wait_seconds": 1}); got.State != "queued" {
		t.Fatalf("the task did not stay queued: %+v", got)
	}
	h.Porta("stop").OK()
	owners()
	if chat.Await(id, "succeeded"); h.Read("ran") != "ran\n" {
		t.Errorf("one task should have run, once: %q", h.Read("ran"))
	}
}

func TestCancelEndsTheWholeTree(t *testing.T) {
	h := newCodexHome(t, "")
	p := newPuppetRelay(h.World)
	command, lives := h.lingering()
	h.play(model.Escalate(command))
	id := p.offer(task.Assignment{})
	h.Approve(h.asked().ID).OK()
	h.Eventually("a process lingers", lives)
	p.stops <- true
	if p.ends(id, task.Cancelled, ""); lives() {
		t.Error("a process outlived its task")
	}

	h.play("", model.Escalate("touch never")) // The model goes on from the step that was cut short.
	id = p.offer(task.Assignment{ThreadID: p.threadOf(id)})
	asked := h.asked()
	h.Porta("stop").OK()
	p.ends(id, task.Cancelled, "stopped on the worker's machine")
	if r := h.Show(asked.ID); r.State != "cancelled" || h.Exists("never") {
		t.Errorf("the request should end with its task: %+v", r)
	}
}

func TestTasksKeepToCeilings(t *testing.T) {
	h := newCodexHome(t, "[ceilings]\ntokens = 1000\n")
	p := newPuppetRelay(h.World)
	h.model.Play(model.Script{Commands: []string{"true"}, Loop: true, Usage: model.Usage{Output: 600}})
	p.ends(p.offer(task.Assignment{}), task.Failed, "tokens ceiling")
	h.play("sleep 300")
	p.ends(p.offer(task.Assignment{TimeoutSeconds: 1}), task.TimedOut, "")
	h.Trust(strings.Replace(h.Read("porta.toml"), "tokens = 1000", "time = '1s'", 1))
	p.ends(p.offer(task.Assignment{TimeoutSeconds: 3600}), task.TimedOut, "")
}

func TestWorkerThatDiesStartsNothingAgain(t *testing.T) {
	h := newCodexHome(t, "")
	p := newPuppetRelay(h.World)
	h.play("echo ran >> ran", model.Escalate("touch never"))
	id := p.offer(task.Assignment{})
	asked := h.asked()
	p.Kill()
	h.Approve(asked.ID).Fails().Says("the task no longer waits for it")
	p.Restart()
	p.ends(id, task.NeedsReconciliation, "will not be started again")
	p.ends(p.offer(task.Assignment{ID: id}), task.Failed, "never started twice")
	h.Porta("undo").OK()
	if h.Exists("ran") || len(h.model.Results()) != 1 {
		t.Errorf("the task should have run once, and be undone: %q", h.model.Results())
	}

	h.play(model.Escalate("touch never"))
	id = p.offer(task.Assignment{})
	h.asked()
	h.Shell(fmt.Sprintf("kill -KILL $(cat /proc/%d/task/*/children)", p.Process().Pid)).OK()
	if p.ends(id, task.Failed, "will not be started again"); len(h.Inbox()) > 0 {
		t.Error("a request outlived the process of its task")
	}

	p.fail(task.ReportPath, http.StatusBadGateway)
	h.model.Play(model.Script{Final: "kept through an outage"})
	id = p.offer(task.Assignment{})
	h.Eventually("the task ends", func() bool { return strings.Contains(p.Messages(), id+": succeeded") })
	p.Kill()
	p.fail(task.ReportPath, 0)
	p.Restart()
	if end := p.ends(id, task.Succeeded, ""); end.Result != "kept through an outage" {
		t.Errorf("the result is %q", end.Result)
	}

	h.play(model.Escalate("touch never"))
	id = p.offer(task.Assignment{})
	h.asked()
	if code := p.Stop(); code != 0 || len(h.Inbox()) > 0 {
		t.Errorf("the worker should stop cleanly: exit %d", code)
	}
	p.ends(id, task.Cancelled, "stopped on the worker's machine")
}

func TestWorkerBacksOff(t *testing.T) {
	t.Parallel()
	p := newPuppetRelay(rig.New(t))
	claims := func() int { return locked(p, func() int { return p.claims }) }
	began := time.Now()
	p.Eventually("the worker claims", func() bool { return claims() == 1 })
	p.fail(task.ClaimPath, http.StatusServiceUnavailable)
	p.say("nonsense")
	p.Eventually("the worker tries again", func() bool { return claims() > 5 })
	if took := time.Since(began); took < 1500*time.Millisecond {
		t.Errorf("five more tries took only %s", took)
	}
	p.fail(task.ClaimPath, http.StatusUnauthorized)
	if code := p.Wait(); code != 1 || !strings.Contains(p.Messages(), "porta worker pair") {
		t.Errorf("a worker whose token is revoked should end, and say how to mend that: exit %d", code)
	}
}

func TestPairing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Porta("worker").Exits(2).Says("no [worker] table")
	p := newPuppetRelay(w)
	p.Porta("worker").Exits(1).Says("already running")
	p.Stop()
	other, _ := token.New(token.Worker)
	staff, _ := token.New(token.Staff)
	relayed.Pair(p.World, other).Exits(1).Says("does not accept").Omits(other)
	relayed.Pair(p.World, staff).Exits(1).Says("not a worker's token")
	p.Restart()
	p.ends(p.offer(task.Assignment{Workspace: "x"}), task.Failed, "no such workspace")
	p.Stop()

	p.Trust(strings.Replace(p.Read("porta.toml"), p.url, p.url+"/another", 1))
	p.Porta("worker").Exits(1).Says("not paired with " + p.url + "/another")
	for table, fault := range map[string]string{
		"relay = 'http://relay.example.com'\nworkspaces = { a = 'a' }":       "in the clear",
		"relay = 'https://relay.example.com'\nworkspaces = { '../x' = 'a' }": "cannot be a workspace's id",
		"relay = 'https://relay.example.com'":                                "from 1 to 100 workspaces",
	} {
		p.Write("porta.toml", "[worker]\n"+table)
		p.Porta("check").Exits(2).Says(fault)
	}
}

func TestExpiredLogin(t *testing.T) {
	t.Parallel()
	w, codex := rig.New(t), model.Codex(t)
	vendors := model.NewVendors(t, model.New(t, model.Script{}))
	w.OnPath(filepath.Dir(codex.Path))
	w.Env = append(w.Env, vendors.Env...)
	p := newPuppetRelay(w)
	expired := func() bool { return locked(p, func() bool { return p.status.LoginExpired }) }
	for _, step := range []struct {
		what  string
		do    func()
		works bool
	}{
		{"no login", func() {}, false},
		{"a login", func() { vendors.SignIn(t, codex, w.Home, time.Hour) }, true},
		{"one that has been ended", vendors.SignOut, false},
		{"a new one", func() { vendors.SignIn(t, codex, w.Home, time.Hour) }, true},
		{"a wrong key", func() { w.Write(filepath.Join(w.Home, ".codex", "auth.json"), `{"OPENAI_API_KEY":"sk-wrong"}`) }, false},
	} {
		if step.do(); step.works {
			p.say(`{}`)
			w.Eventually("the status tells of the new login", func() bool { return !expired() })
			p.succeeds(task.Assignment{})
		} else if p.ends(p.offer(task.Assignment{}), task.Failed, "login has expired"); !expired() {
			t.Errorf("with %s, the status should say so", step.what)
		}
	}

	vendors.SignIn(t, codex, w.Home, -time.Hour)
	for _, renewable := range []bool{true, false} {
		p.Stop()
		if !renewable {
			vendors.SignIn(t, codex, w.Home, -time.Hour)
			vendors.SignOut()
		}
		claims := func() int { return locked(p, func() int { return p.claims }) }
		before := claims()
		p.Restart()
		if w.Eventually("the worker claims", func() bool { return claims() > before }); expired() == renewable {
			t.Errorf("before any task, with a login that has run out and is renewable (%t), expired is %t", renewable, expired())
		}
	}
	p.neverHeard(append(vendors.Tokens(), w.Home)...)
}

func TestTheLinkLeadsToTheOwnersInbox(t *testing.T) {
	t.Parallel()
	g := served.Start(rig.New(t), "")
	h := codexHomeIn(t, g.In("../blog"), "")
	h.Trust("[network]\nopen = ['" + strings.TrimPrefix(g.URL, "http://") + "']\n" + h.Read("porta.toml"))
	p := newPuppetRelay(h.World)
	h.play("curl -s -m 20 -o /dev/null -w 'inbox %{http_code}' "+g.URL+"/healthz", "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .git/mine\n+patched text\n*** End Patch\nEOF")
	id := p.offer(task.Assignment{})
	link := p.await(id, waitsForApproval).Link
	path, local := strings.CutPrefix(link, browser.Pages(g))
	if !local {
		t.Fatalf("the link is %s", link)
	}
	h.Exec("curl", "-sL", link).OK().Omits("patched text")
	h.Exec("curl", "-s", "-d", "hash="+h.Waiting().Hash, link+"/approve").OK()
	tab := browser.Owner(g).Go(path).Says("Let Codex change files", "patched text").Follow("#approve")
	p.ends(id, task.Succeeded, "")
	h.Exec("curl", "-s", "-w", "inbox %{http_code}", g.URL+"/healthz").Says("inbox 200")
	if !h.Exists(".git/mine") || !strings.Contains(h.model.Results()[0], "inbox ") || h.model.Saw("inbox 200") {
		t.Errorf("the task should be approved from the inbox, and never reach it: %q", h.model.Results())
	}

	g.Stop() // The worker then serves the inbox itself.
	h.play(model.Escalate("touch approved-alone"))
	id = p.offer(task.Assignment{})
	tab.Go(p.await(id, waitsForApproval).Link).Says("Sign in with a passkey").Follow("button").Says("touch approved-alone").Follow("#approve")
	if p.ends(id, task.Succeeded, ""); !h.Exists("approved-alone") {
		t.Errorf("the task should be approved from the worker's inbox: %q", h.model.Results())
	}
}
