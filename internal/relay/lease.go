package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"porta/internal/hint"
	"porta/internal/store"
	"porta/internal/task"
)

// claim leases the next task to an attempt, or gives it again the one whose offer it missed.
func (q *queue) claim(ctx context.Context, claim task.Claim) (offer task.Offer, err error) {
	err = q.update(ctx, func(c *change) error {
		// Over a broken link, a claim can still be waiting here after its repetition has been served.
		if stale, err := c.AttemptReported(ctx, claim.Attempt, c.now.Add(-2*task.Hold)); stale || err != nil {
			return err
		}
		t, err := c.LiveTask(ctx)
		if errors.Is(err, store.ErrNotFound) {
			t, err = c.NextTask(ctx, claim.Status.Free())
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil || t.State != task.Queued && (t.Attempt != claim.Attempt || t.Reported > 0):
			return err
		case cancelAsked(t):
			return c.edit(ctx, &t, func() { c.end(&t, task.Cancelled, "", "") })
		}
		offer.Task, q.renewed = &t.Assignment, time.Now()
		return c.edit(ctx, &t, func() {
			t.Attempt, t.Error = claim.Attempt, ""
			c.enter(&t, task.Leased)
		})
	})
	return offer, err
}

// heldUp reports whether a task is queued for a busy workspace.
func (q *queue) heldUp(ctx context.Context, status task.Status) (bool, error) {
	if len(status.Busy) == 0 {
		return false, nil
	}
	_, err := q.db.NextTask(ctx, status.Busy)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func cancelAsked(t store.Task) bool {
	return slices.ContainsFunc(t.History, func(step store.TaskStep) bool { return step.State == task.CancelRequested })
}

func (c *change) end(t *store.Task, state task.State, result, why string) {
	c.enter(t, state)
	t.Result, t.Error, t.Link = result, why, ""
}

// leased returns the task of a lease, if there is such a lease.
func (c *change) leased(ctx context.Context, lease task.Lease) (t store.Task, found bool, err error) {
	if t, err = c.Task(ctx, lease.Task); errors.Is(err, store.ErrNotFound) {
		return t, false, nil
	}
	return t, err == nil && t.Attempt == lease.Attempt, err
}

// standing says whether the holder of a lease must stop, and first renews the lease if asked to.
func (q *queue) standing(ctx context.Context, lease task.Lease, renew bool) (s task.Standing, err error) {
	err = q.update(ctx, func(c *change) error {
		t, found, err := c.leased(ctx, lease)
		live := found && !t.State.Final()
		if live && renew {
			q.renewed = time.Now()
		}
		s.Stop = !live || cancelAsked(t)
		return err
	})
	return s, err
}

// report applies the reports that are new. Those of an unknown lease are dropped, or they would block the worker's outbox for good.
func (q *queue) report(ctx context.Context, batch task.Batch) error {
	return q.update(ctx, func(c *change) error {
		t, found, err := c.leased(ctx, batch.Lease)
		fresh := slices.DeleteFunc(slices.Clone(batch.Reports), func(r task.Report) bool { return r.Seq <= t.Reported })
		if !found || t.Erased || len(fresh) == 0 {
			return err
		}
		if !t.State.Final() {
			q.renewed = time.Now()
		}
		for _, r := range fresh {
			if r.Event != nil {
				if err := c.AddTaskEvent(ctx, t.ID, store.TaskEvent{Event: *r.Event, Report: r.Seq, Created: c.now}); err != nil {
					return err
				}
			}
		}
		return c.edit(ctx, &t, func() {
			for _, r := range fresh {
				c.apply(&t, r)
			}
		})
	})
}

func (c *change) apply(t *store.Task, r task.Report) {
	t.Reported, t.ThreadID, t.TurnID = r.Seq, cmp.Or(r.ThreadID, t.ThreadID), cmp.Or(r.TurnID, t.TurnID)
	switch {
	case t.State.Final(): // A ruling stands, but a result that comes after it is not lost.
		t.Result = cmp.Or(t.Result, r.Result)
	case r.Ends():
		c.end(t, r.State, cmp.Or(r.Result, t.Result), r.Error)
	case r.State != "":
		if t.Link = r.Link; t.State != task.CancelRequested && t.State != task.NeedsReconciliation {
			c.enter(t, r.State)
		}
	}
}

// lapse gives up on the live task if its lease has gone unrenewed for too long.
func (q *queue) lapse(ctx context.Context, lease time.Duration) error {
	return q.update(ctx, func(c *change) error {
		t, err := c.LiveTask(ctx)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil || t.State == task.NeedsReconciliation || time.Since(q.renewed) < lease:
			return err
		}
		return c.edit(ctx, &t, func() {
			c.enter(&t, task.NeedsReconciliation)
			t.Error = fmt.Sprintf("The lease was lost: the worker said nothing of this task for %s. It may have run, and will not be started again.", lease)
		})
	})
}

func howToRule(id string) string {
	return fmt.Sprintf("the queue waits for the worker's result, or for the owner to check the workspace and run `porta relay resolve %s failed` on the relay", id)
}

// Resolve is the owner's ruling on a task that needs reconciliation. A running relay notices within a second.
func Resolve(ctx context.Context, db *store.DB, id string, state task.State) error {
	return newQueue(db).update(ctx, func(c *change) error {
		t, err := find(ctx, c.Queries, id)
		switch {
		case errors.Is(err, errNoTask):
			return hint.With(errors.New("there is no such task"), "`porta relay tasks` lists them")
		case err != nil:
			return err
		case t.State != task.NeedsReconciliation:
			return hint.With(fmt.Errorf("the task is %s", t.State), "only a task that is %s takes a ruling", task.NeedsReconciliation)
		}
		why := task.Clip(fmt.Sprintf("The owner ruled it %s, and nothing was run again. %s", state, t.Error), task.MaxError)
		return c.edit(ctx, &t, func() { c.end(&t, state, t.Result, why) })
	})
}
