package relay

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"porta/internal/store"
	"porta/internal/task"
)

const (
	maxTasks   = 10_000 // Not counting those that are erased.
	maxHistory = 1_000
	// recheckEvery is how soon a wait notices what another process did: a ruling, or a revoked token.
	recheckEvery = time.Second
)

// A refusal is an error that the client is told.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

const errNoTask = refusal("there is no such task; list_tasks lists them")

// queue holds the tasks. One at a time is live, and no task goes to a second attempt.
type queue struct {
	db *store.DB

	writing sync.Mutex // Held through a transaction, and guards renewed.
	// renewed is when the live task's lease was last renewed. It starts with the relay, whose own absence costs no lease.
	renewed time.Time

	waking  sync.Mutex
	changed chan struct{} // Closed and replaced after each change.
}

func newQueue(db *store.DB) *queue {
	return &queue{db: db, renewed: time.Now(), changed: make(chan struct{})}
}

// change is one transaction on the queue.
type change struct {
	*store.Tx
	now   time.Time
	saved bool
}

func (q *queue) update(ctx context.Context, do func(*change) error) error {
	q.writing.Lock()
	defer q.writing.Unlock()
	c := &change{now: time.Now().Truncate(time.Microsecond)}
	err := q.db.Update(ctx, func(tx *store.Tx) error {
		c.Tx = tx
		return do(c)
	})
	if c.saved {
		q.waking.Lock()
		defer q.waking.Unlock()
		close(q.changed)
		q.changed = make(chan struct{})
	}
	return err
}

// edit applies do to a task, and saves it.
func (c *change) edit(ctx context.Context, t *store.Task, do func()) error {
	was := t.State
	do()
	t.Updated, c.saved = c.now, true
	return c.SaveTask(ctx, *t, was)
}

// enter puts a task in a state. Once its history is long, further waits for approval are left out of it.
func (c *change) enter(t *store.Task, state task.State) {
	routine := state == task.Running || state == task.AwaitingApproval
	if state != t.State && (len(t.History) < maxHistory || !routine) {
		t.History = append(t.History, store.TaskStep{State: state, Since: c.now})
	}
	if t.State = state; state.Final() {
		t.Link = ""
	}
}

// await calls done now and after each change, until it holds or fails, patience runs out, or ctx ends.
func (q *queue) await(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		q.waking.Lock()
		changed := q.changed
		q.waking.Unlock()
		if holds, err := done(); holds || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(recheckEvery):
		case <-ctx.Done():
			return nil
		}
	}
}

func find(ctx context.Context, in store.Queries, id string) (store.Task, error) {
	if !task.ValidID(id) {
		return store.Task{}, errNoTask
	}
	t, err := in.Task(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return t, errNoTask
	}
	return t, err
}

// submit queues what is asked, in one of the given workspaces or after a previous task.
// If the same was asked under its key before, it returns that task instead.
func (q *queue) submit(ctx context.Context, asked task.Assignment, key string, workspaces []string) (t store.Task, err error) {
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q", asked.Instruction, asked.Workspace, asked.TimeoutSeconds, asked.PreviousID)))
	err = q.update(ctx, func(c *change) (err error) {
		switch t, err = c.TaskByKey(ctx, key); {
		case err == nil && t.Digest != digest:
			return refusal("this idempotency_key was used for a different request; use a new key for new work")
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		t = store.Task{Assignment: asked, Key: key, Digest: digest, Created: c.now, Updated: c.now}
		t.ID = uuid.NewString()
		if err := c.admit(ctx, &t, workspaces); err != nil {
			return err
		}
		c.enter(&t, task.Queued)
		c.saved = true
		return c.AddTask(ctx, &t)
	})
	return t, err
}

func (c *change) admit(ctx context.Context, t *store.Task, workspaces []string) error {
	if t.PreviousID != "" {
		if err := c.inherit(ctx, t); err != nil {
			return err
		}
	}
	switch held, err := c.TasksHeld(ctx); {
	case err != nil:
		return err
	case len(workspaces) == 0:
		return refusal("no worker has told this relay of a workspace yet; the owner must pair and start `porta worker`")
	case !slices.Contains(workspaces, t.Workspace):
		return refuse("the worker has no such workspace; name one by its id, not its path: %s", strings.Join(workspaces, ", "))
	case held >= maxTasks:
		return refuse("the relay holds its limit of %d tasks; the owner can shorten keep in its porta.toml", maxTasks)
	}
	if err := t.Check(); err != nil {
		return refusal(err.Error())
	}
	return nil
}

// inherit gives a task the workspace and the thread of the one that it continues.
func (c *change) inherit(ctx context.Context, t *store.Task) error {
	previous, err := find(ctx, c.Queries, t.PreviousID)
	switch {
	case err != nil:
		return err
	case !previous.State.Final():
		return refuse("the task is %s, and only a final one can be continued; wait for it with get_task", previous.State)
	case previous.ThreadID == "":
		return refusal("the task ended before it had a thread to continue; use submit_task")
	}
	t.Workspace, t.ThreadID = previous.Workspace, previous.ThreadID
	busy, err := c.ThreadBusy(ctx, t.ThreadID)
	if busy {
		return refusal("another task on this thread has yet to end; wait for it, or cancel it")
	}
	return err
}

func (q *queue) cancel(ctx context.Context, id string) (t store.Task, err error) {
	err = q.update(ctx, func(c *change) (err error) {
		switch t, err = find(ctx, c.Queries, id); {
		case err != nil || t.State.Final() || t.State == task.CancelRequested:
			return err
		case t.State == task.NeedsReconciliation:
			return refuse("the task needs reconciliation, so nobody can say that it has stopped; %s", howToRule(t.ID))
		case t.State == task.Queued:
			return c.edit(ctx, &t, func() { c.enter(&t, task.Cancelled) })
		}
		return c.edit(ctx, &t, func() { c.enter(&t, task.CancelRequested) })
	})
	return t, err
}
