package worker

import (
	"context"

	"porta/internal/codex"
	"porta/internal/permit"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/task"
)

// Opened implements [codex.Owner].
func (j *job) Opened(thread string) error {
	return j.report(task.Report{State: task.Running, ThreadID: thread})
}

// Observe implements [codex.Owner].
func (j *job) Observe(e codex.Event) error {
	event := &task.Event{Type: task.EventType(e.Kind), ItemType: e.ItemType, Status: e.Status, Method: e.Method}
	if e.Kind == codex.Refused {
		event.Type = task.RequestDenied
	}
	if e.Item != "" { // The model chooses some ids, and so could write in them.
		event.ItemID = request.Digest([]byte(e.Item))[:16]
	}
	if j.events++; j.events > task.MaxEvents {
		return nil
	}
	return j.report(task.Report{TurnID: e.Turn, Event: event})
}

// Approve implements [codex.Owner]. The relay hears that the task waits, and where; the answer comes only from the door.
func (j *job) Approve(ctx context.Context, approval codex.Approval) (bool, error) {
	live, err := j.Door.DB.LatestRun(ctx, store.RunFilter{Workspace: j.Root, Unended: true})
	if err != nil {
		return false, err
	}
	approved, err := permit.Asker{
		Tool: permit.Tool{State: j.Home.State}, Door: j.Door, Workspace: j.Root, Run: live.ID, Task: j.ID,
		Waiting: func(id string) error {
			return j.report(task.Report{
				State: task.AwaitingApproval,
				Event: &task.Event{Type: task.ApprovalRequired, ApprovalID: id, Method: approval.Method},
			})
		},
	}.Ask(ctx, approval)
	if err := j.report(task.Report{State: task.Running}); err != nil {
		return false, err
	}
	return approved, err
}
