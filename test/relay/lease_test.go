package relay

import (
	"strings"
	"testing"
	"time"

	"porta/internal/task"
	"porta/test/relayed"
	"porta/test/rig"
)

// shortLease makes an empty claim end after a second.
const shortLease = "lease = '3s'\nrate = 'none'"

func TestATaskGoesToOneAttemptOnly(t *testing.T) {
	p := play(t, shortLease)
	first, second := p.chat.Submit("blog", "First."), p.chat.Submit("shop", "Second.")
	lease := p.claim()
	p.Kill()
	p.Restart()
	if lease.Task != first.ID || p.offered(lease.Attempt) != first.ID {
		t.Fatal("an attempt that missed its offer did not get it again")
	}
	if p.offered("another") != "" {
		t.Error("another attempt got a task while one was live")
	}
	p.report(task.Lease{Task: first.ID, Attempt: "another"}, task.Report{Seq: 1, State: task.Succeeded, Result: "Forged."})
	p.report(lease, task.Report{Seq: 1, State: task.Running})
	if p.offered(lease.Attempt) != "" {
		t.Error("a task that had started was offered again")
	}
	p.report(lease, task.Report{Seq: 2, State: task.Failed, Error: "It broke."})
	p.report(lease, task.Report{Seq: 2, State: task.Succeeded}, task.Report{Seq: 3, State: task.Running})
	if got := p.is(first.ID, "failed"); got.Result != "" || got.Error != "It broke." {
		t.Errorf("the task is %+v", got)
	}
	if p.offered(lease.Attempt) != "" {
		t.Error("a claim left over from the first task took the second")
	}
	if p.claim().Task != second.ID {
		t.Error("the second task did not follow")
	}
}

func TestABusyWorkspaceHoldsUpNoOther(t *testing.T) {
	p := play(t, "")
	blog, shop := p.chat.Submit("blog", "Fix the typo.").ID, p.chat.Submit("shop", "Fix the typo.").ID
	p.status.Busy = []string{"blog"}
	lease := p.claim()
	p.report(lease, task.Report{Seq: 1, State: task.Succeeded})
	if other := p.offered("other"); lease.Task != shop || other != "" {
		t.Errorf("while blog was busy, the worker was offered %q and %q; want only %q", lease.Task, other, shop)
	}
	if p.status.Busy = nil; p.claim().Task != blog {
		t.Error("once it was free, its task was not offered")
	}
}

func TestCancellingInEachState(t *testing.T) {
	p := play(t, "")
	cancel := func(id string) relayed.Task {
		return relayed.Call[relayed.Task](p.chat, "cancel_task", args{"task_id": id})
	}
	if got := cancel(p.chat.Submit("blog", "Never.").ID); statesOf(got) != "queued cancelled" {
		t.Errorf("a queued task went %s", statesOf(got))
	}
	if cancel(p.finished("thread-1", "Done.").ID).State != "succeeded" {
		t.Error("a final task changed")
	}

	missed := p.chat.Submit("blog", "Offered, and never received.")
	attempt := p.claim().Attempt
	cancel(missed.ID)
	id := p.chat.Submit("blog", "Go.").ID
	lease := task.Lease{Task: p.offered(attempt), Attempt: attempt}
	if p.is(missed.ID, "cancelled"); lease.Task != id {
		t.Fatal("the next task was not offered")
	}

	const link = "http://localhost:8420/requests/7k2m9x4tqe"
	p.report(lease, task.Report{Seq: 1, State: task.Running}, task.Report{Seq: 2, State: task.AwaitingApproval, Link: link})
	if got := p.is(id, "awaiting_local_approval"); got.ApprovalURL != link {
		t.Errorf("the link is %q", got.ApprovalURL)
	}
	told := make(chan bool)
	go func() {
		stop, _ := p.worker.Renew(t.Context(), task.Renewal{Status: p.status, Lease: lease})
		told <- stop
	}()
	if cancel(id); !<-told {
		t.Error("the renewal in hand was not told to stop")
	}
	p.report(lease, task.Report{Seq: 3, State: task.Running}, task.Report{Seq: 4, State: task.Cancelled})
	if got := p.chat.Get(id); got.ApprovalURL != "" || statesOf(got) != "queued leased running awaiting_local_approval cancel_requested cancelled" {
		t.Errorf("a live task went %+v", got)
	}
}

func TestALostLeaseWaitsForItsResultOrARuling(t *testing.T) {
	p := play(t, shortLease)
	first, second, third := p.chat.Submit("blog", "First."), p.chat.Submit("blog", "Second."), p.chat.Submit("blog", "Third.")
	lease := p.claim()
	p.report(lease, task.Report{Seq: 1, State: task.Running})
	if got := p.chat.Await(first.ID, "needs_reconciliation"); !strings.Contains(got.Error, "lease was lost") {
		t.Errorf("its error is %q", got.Error)
	}
	p.refuses("porta relay resolve "+first.ID, "cancel_task", args{"task_id": first.ID})
	if p.offered("another") != "" || !strings.Contains(strings.Join(p.chat.Status().Notices, " "), first.ID) {
		t.Error("the queue went on, or did not say why it waits")
	}
	p.report(lease, task.Report{Seq: 2, State: task.Succeeded, Result: "Late."})
	if got := p.is(first.ID, "succeeded"); got.Result != "Late." || got.Error != "" {
		t.Errorf("the task is %+v", got)
	}

	lease = p.claim()
	p.report(lease, task.Report{Seq: 1, State: task.NeedsReconciliation, Error: "Interrupted."})
	p.Porta("relay", "tasks").OK().Says(second.ID + "  needs_reconciliation")
	p.Porta("relay", "resolve", second.ID, "queued").Exits(2).Says("not a final state")
	p.Porta("relay", "resolve", third.ID, "failed").Exits(1).Says("the task is queued")
	p.Porta("relay", "resolve", "../x", "failed").Exits(1).Says("no such task")
	p.Porta("relay", "resolve", second.ID, "failed").OK()
	if stop, err := p.worker.Renew(t.Context(), task.Renewal{Status: p.status, Lease: lease}); !stop || p.claim().Task != third.ID {
		t.Errorf("after a ruling the worker was not stopped, or the queue did not go on: %v", err)
	}
	p.report(lease, task.Report{Seq: 2, State: task.Succeeded, Result: "Later still."})
	if got := rig.Decode[[]relayed.Task](p.Porta("relay", "tasks", "--json").OK())[1]; got.State != "failed" || got.Result != "Later still." {
		t.Errorf("the ruling did not stand, or the result was lost: %+v", got)
	}
}

func TestALeaseOutlastsItsTermIfRenewedOrIfTheRelayWasAway(t *testing.T) {
	const term = 4 * time.Second
	p := play(t, "lease = '4s'")
	p.chat.Submit("blog", "Go.")
	lease := p.claim()
	if code := p.Stop(); code != 0 {
		t.Errorf("the relay exited with %d", code)
	}
	time.Sleep(term)
	p.Restart()
	for began := time.Now(); time.Since(began) < term+time.Second; {
		if stop, err := p.worker.Renew(t.Context(), task.Renewal{Status: p.status, Lease: lease}); stop || err != nil {
			t.Fatal(stop, err)
		}
	}
	p.is(lease.Task, "leased")
}

func TestStatusTellsOfTheWorker(t *testing.T) {
	t.Parallel()
	r := relayed.Start(rig.New(t), "")
	p := &played{Relay: r, chat: r.SignIn(), worker: task.Client{Relay: r.URL, Token: r.WorkerToken}}
	if s := p.chat.Status(); s.Online || s.OfflineSince != 0 || !strings.Contains(s.Notices[0], "No worker") {
		t.Errorf("with no worker: %+v", s)
	}
	p.refuses("porta worker", "submit_task", args{"instruction": "Go.", "workspace": "blog", "idempotency_key": "k"})

	before := float64(time.Now().Unix())
	p.Must(p.worker.Announce(t.Context(), task.Status{Version: "7", Workspaces: []string{"blog"}, LoginExpired: true}))
	if s := p.chat.Status(); !s.Online || s.Version != "7" || !s.LoginExpired || !strings.Contains(s.Notices[0], "codex login") {
		t.Errorf("with an expired login: %+v", s)
	}
	after := float64(time.Now().Unix() + 1)
	p.Kill()
	p.Restart()
	time.Sleep(5 * time.Second) // A worker counts as online for so long between calls.
	if s := p.chat.Status(); s.Online || s.OfflineSince < before || s.OfflineSince > after || !strings.Contains(s.Notices[0], "offline since") {
		t.Errorf("once it has gone: %+v", s)
	}
	p.is(p.chat.Submit("blog", "For when it is back.").ID, "queued")
}
