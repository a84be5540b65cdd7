// Package worker takes tasks from a relay and has Codex do each in a run.
//
// It only dials out, and believes nothing that it hears. A relay chooses an
// instruction, one of the listed workspaces, one of the threads that tasks began
// there, and a time limit below the workspace's own. It learns states, ids and masked results.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/build"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/permit"
	"porta/internal/resident"
	"porta/internal/run"
	"porta/internal/stop"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/workspace"
)

// lastWords is how long a worker that is stopping tries to deliver a task's end. The rest waits in the outbox.
const lastWords = 3 * time.Second

// Options describe a worker.
type Options struct {
	Door *door.Door
	// Home is the folder whose porta.toml has the [worker] table.
	Home workspace.Workspace
	// Run is run.Run, with whatever the owner is told of each.
	Run      func(context.Context, run.Options) (*store.Run, error)
	Say      func(format string, args ...any)
	Complain func(error)
}

// config returns the worker's configuration, which must be in force.
func (o Options) config() (*config.Config, error) {
	cfg, err := o.Home.Config()
	if err == nil && cfg.Worker.Relay.Host == "" {
		err = &config.Error{Line: 1, Err: hint.With(errors.New("there is no [worker] table"),
			`add one with relay = "https://relay.example.com" and workspaces = { blog = "~/blog" }, then run `+"`porta trust`")}
	}
	return cfg, err
}

type worker struct {
	Options
	link   *link
	ledger *ledger
	last   *config.Config // The latest that was in force.
	rest   resident.Rest

	loginChecked time.Time
	ownInbox     string // Where it serves the pages, once it does.
	serving      sync.WaitGroup
}

// Serve does one task after another. When ctx ends it stops the one under way, and returns nil.
func Serve(ctx context.Context, o Options) error {
	w := &worker{Options: o}
	var err error
	if w.last, err = o.config(); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(w.last.Worker.Workspaces)) {
		if err := checkWorkspace(o.Home.State, w.last.Worker.Workspaces[id]); err != nil {
			o.Complain(fmt.Errorf("tasks in %s will fail: %w", id, err))
		}
	}
	if w.link, err = dial(o, w.last.Worker.Relay.String()); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home(o.Home.State), "lock"))
	defer lock.Close()
	if taken, err := lock.TryLock(); !taken {
		return cmp.Or(err, hint.With(errors.New("a worker is already running"), "one worker serves all the workspaces under [worker]"))
	}
	if w.ledger, err = openLedger(home(o.Home.State)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer w.serving.Wait()
	defer cancel()
	w.rest = resident.NewRest()
	o.Say("taking tasks from %s", w.link.Relay)
	for err = w.resume(ctx); err == nil && ctx.Err() == nil; {
		err = w.next(ctx)
		w.rest.Worked()
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

// resume delivers what an earlier worker left. A task that it may have started is not started again.
func (w *worker) resume(ctx context.Context) error {
	if err := (permit.Tool{State: w.Home.State}).Clear(ctx, w.Door); err != nil || w.ledger.Open.Task == "" {
		return err
	}
	return w.report(ctx, func(out *outbox) error {
		if out.holdsEnd() {
			return nil
		}
		w.Say("task %s was cut short; `porta runs` shows how far it got", w.ledger.Open.Task)
		return out.add(errCutShort.as(task.NeedsReconciliation))
	})
}

// next waits for a task, and does it.
func (w *worker) next(ctx context.Context) error {
	var offer *task.Assignment
	var status task.Status
	err := w.link.poll(ctx, func() (news bool, err error) {
		w.checkLogin(ctx)
		status = w.status()
		offer, err = w.link.Claim(ctx, task.Claim{Status: status, Attempt: w.ledger.Attempt})
		// A workspace may have become busy during the claim. The relay offers its task again to each claim of the same attempt.
		return offer != nil && !w.busy(offer.Workspace), err
	})
	if err != nil {
		return err
	}
	if err := w.ledger.take(offer.ID); err != nil {
		return err
	}
	leased, release := context.WithCancelCause(ctx)
	defer release(nil)
	go w.renew(leased, task.Renewal{Status: status, Lease: w.ledger.Open}, release)
	w.Say("task %s, in %s, has begun", offer.ID, offer.Workspace)
	return w.report(ctx, func(out *outbox) error {
		admitted, err := w.admit(*offer)
		if err != nil {
			return w.end(out, w.failure(offer.ID, err))
		}
		return w.oversee(ctx, leased, admitted, out)
	})
}

// report delivers the open task's outbox while work fills it, and closes the task once the relay has its end.
func (w *worker) report(ctx context.Context, work func(*outbox) error) error {
	out, err := openOutbox(w.ledger.outbox())
	if err != nil {
		return err
	}
	sending, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	delivered := make(chan error, 1)
	go func(lease task.Lease) {
		delivered <- out.deliver(sending, func(reports []task.Report) error {
			return w.link.persist(sending, func() error { return w.send(sending, task.Batch{Lease: lease, Reports: reports}) })
		})
	}(w.ledger.Open)
	if err := work(out); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, giveUp) })()
	if err := <-delivered; err != nil {
		return err
	}
	return w.ledger.close()
}

// send delivers a batch. Whoever reads that a task failed for want of a login finds the status saying so too.
func (w *worker) send(ctx context.Context, b task.Batch) error {
	if b.Reports[len(b.Reports)-1].State == task.Failed {
		if err := w.link.Announce(ctx, w.status()); err != nil {
			return err
		}
	}
	return w.link.Report(ctx, b)
}

func (w *worker) status() task.Status {
	if cfg, err := w.config(); err == nil {
		w.last = cfg
	}
	s := statusOf(w.last)
	s.Busy = slices.DeleteFunc(slices.Clone(s.Workspaces), func(id string) bool { return !w.busy(id) })
	s.LoginExpired = w.loginExpired()
	return s
}

// busy also holds between a loop's cycles, where a task would end the loop by taking the workspace.
func (w *worker) busy(id string) bool {
	root, listed := w.last.Worker.Workspaces[id]
	return listed && stop.Listening(workspace.Workspace{Root: root, State: w.Home.State}.Dir())
}

func statusOf(cfg *config.Config) task.Status {
	return task.Status{Version: build.Read().Version, Workspaces: slices.Sorted(maps.Keys(cfg.Worker.Workspaces))}
}
