package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"porta/internal/store"
	"porta/internal/task"
)

const defaultLimit = 50

// The names, arguments and results are those of codex-chatgpt-mcp-proxy, so that prompts written for it work here.
func (r *relay) declareTools() []tool {
	return []tool{
		declare("bridge_status", reads, r.bridgeStatus,
			"Say whether the owner's machine is online, which workspaces it offers, and how many tasks are in each state. Pass its notices on to the owner."),
		declare("submit_task", writes, r.submitTask,
			"Queue a task for Codex on the owner's machine, which may change files in the workspace. It returns at once: follow it with get_task."),
		declare("get_task", reads, r.getTask,
			"Read a task's state and, once it is final, its result. With wait_seconds it first waits for the state to change. "+
				"If it is awaiting_local_approval, tell the owner: only they can answer, on their own machine."),
		declare("get_task_events", reads, r.getTaskEvents,
			"Read a page of a task's events, oldest first. They hold types, ids and states, and no content."),
		declare("continue_task", writes, r.continueTask,
			"Queue a new task on the Codex thread of a final one, with its context and its workspace. It returns at once."),
		declare("cancel_task", writes, r.cancelTask,
			"Cancel a queued task, or have the owner's machine stop a live one. Files that it has changed stay changed."),
		declare("list_tasks", reads, r.listTasks,
			"List a page of tasks, oldest first."),
	}
}

type bridgeStatus struct {
	Protocol           string             `json:"protocol"`
	WorkerOnline       bool               `json:"worker_online"`
	WorkerVersion      *string            `json:"worker_version"`
	Counts             map[task.State]int `json:"counts"`
	Workspaces         []string           `json:"workspaces"`
	WorkerOfflineSince *Seconds           `json:"worker_offline_since" jsonschema:"Null if it is online, or has never connected."`
	CodexLoginExpired  bool               `json:"codex_login_expired"`
	Notices            []string           `json:"notices" jsonschema:"What keeps tasks from running, and what the owner can do."`
}

func (r *relay) bridgeStatus(ctx context.Context, _ struct{}) (s bridgeStatus, err error) {
	worker, online := r.worker.now()
	s = bridgeStatus{
		Protocol: task.Protocol, WorkerOnline: online, WorkerVersion: orNull(worker.Version),
		Workspaces: append([]string{}, worker.Workspaces...), CodexLoginExpired: worker.LoginExpired, Notices: []string{},
	}
	notice := func(format string, args ...any) { s.Notices = append(s.Notices, fmt.Sprintf(format, args...)) }
	if worker.Seen.IsZero() {
		notice("No worker has connected yet: the owner must pair and start `porta worker`.")
	} else if !online {
		s.WorkerOfflineSince = new(secondsOf(worker.Seen))
		notice("The worker has been offline since %s. Tasks wait in the queue until it is back.", worker.Seen.UTC().Format(time.RFC3339))
	}
	for _, id := range worker.Busy {
		notice("The owner has a run or a loop going in %s. Its tasks wait until that ends.", id)
	}
	if worker.LoginExpired {
		notice("Codex's login has expired: the owner must run `codex login` on the worker's machine.")
	}
	switch live, err := r.DB.LiveTask(ctx); {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return s, err
	case live.State == task.NeedsReconciliation:
		notice("The task %s needs reconciliation: %s.", live.ID, howToRule(live.ID))
	}
	s.Counts, err = r.DB.TaskCounts(ctx)
	return s, err
}

// work is the arguments that make a task.
type work struct {
	Instruction instruction `json:"instruction" jsonschema:"What Codex is to do."`
	Key         key         `json:"idempotency_key" jsonschema:"Any text that is new for new work. Repeating a request with the same key returns the first task."`
	Timeout     timeout     `json:"timeout_seconds,omitempty" jsonschema:"How long the task may run; 600 if left out."`
}

func (r *relay) submit(ctx context.Context, w work, asked task.Assignment) (Task, error) {
	asked.Instruction, asked.TimeoutSeconds = string(w.Instruction), cmp.Or(int(w.Timeout), int(task.DefaultTimeout/time.Second))
	worker, _ := r.worker.now()
	t, err := r.queue.submit(ctx, asked, string(w.Key), worker.Workspaces)
	return View(t), err
}

type submitArgs struct {
	work
	Workspace string `json:"workspace" jsonschema:"An id from bridge_status, never a path."`
}

func (r *relay) submitTask(ctx context.Context, in submitArgs) (Task, error) {
	return r.submit(ctx, in.work, task.Assignment{Workspace: in.Workspace})
}

type whichTask struct {
	ID taskID `json:"task_id"`
}

type continueArgs struct {
	whichTask
	work
}

func (r *relay) continueTask(ctx context.Context, in continueArgs) (Task, error) {
	return r.submit(ctx, in.work, task.Assignment{PreviousID: string(in.ID)})
}

type getArgs struct {
	whichTask
	Wait  wait       `json:"wait_seconds,omitempty" jsonschema:"Wait up to this long for the state to change. A final task returns at once."`
	Known task.State `json:"known_state,omitempty" jsonschema:"The state that you last saw, so that a change since then ends the wait at once."`
}

func (r *relay) getTask(ctx context.Context, in getArgs) (Task, error) {
	var t store.Task
	err := r.await(ctx, time.Duration(in.Wait)*time.Second, func() (_ bool, err error) {
		t, err = find(ctx, r.DB.Queries, string(in.ID))
		in.Known = cmp.Or(in.Known, t.State)
		return t.State != in.Known || t.State.Final(), err
	})
	return View(t), err
}

func (r *relay) cancelTask(ctx context.Context, in whichTask) (Task, error) {
	t, err := r.queue.cancel(ctx, string(in.ID))
	return View(t), err
}

type paging struct {
	After cursor `json:"after,omitempty" jsonschema:"The next_cursor of the page before; 0 if left out."`
	Limit limit  `json:"limit,omitempty" jsonschema:"The most items to return; 50 if left out."`
}

func (p paging) limit() int { return cmp.Or(int(p.Limit), defaultLimit) }

type eventsArgs struct {
	whichTask
	paging
}

func (r *relay) getTaskEvents(ctx context.Context, in eventsArgs) (page[event], error) {
	t, err := find(ctx, r.DB.Queries, string(in.ID))
	if err != nil {
		return page[event]{}, err
	}
	return paginate(r.DB.TaskEvents(ctx, t.ID, int64(in.After), in.limit()), in.After,
		func(e store.TaskEvent) (event, int64) { return viewEvent(t.ID, e), e.Seq })
}

type listArgs struct {
	paging
	State task.State `json:"state,omitempty" jsonschema:"Only the tasks in this state."`
}

func (r *relay) listTasks(ctx context.Context, in listArgs) (page[Task], error) {
	return paginate(r.DB.Tasks(ctx, in.State, int64(in.After), in.limit()), in.After,
		func(t store.Task) (Task, int64) { return View(t), t.Seq })
}
