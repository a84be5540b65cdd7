package door

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
)

// Settle does what time and crashes have made due. There is no daemon, so every look at the door starts with it.
func (d *Door) Settle(ctx context.Context) error { return d.SettleFor(ctx, store.RequestFilter{}) }

// SettleFor is Settle before a look at one request, conversation or account. In a shared database it
// settles only theirs, or every account would wait on the same rows. The servers settle the rest.
func (d *Door) SettleFor(ctx context.Context, look store.RequestFilter) error {
	var theirs store.RequestFilter
	if d.DB.Shared() {
		theirs = store.RequestFilter{ID: look.ID, Conversation: look.Conversation, Account: look.Account}
	}
	now, due := d.now(), theirs
	due.States, due.ExpiresBy = []request.State{request.Waiting, request.Approved}, now
	overdue, err := store.Abridged(d.DB.Requests(ctx, due))
	if err != nil {
		return err
	}
	for _, r := range overdue {
		reason := "nobody answered it in time"
		if r.State == request.Approved {
			reason = "its approval was held, and not used in time"
		}
		if err := d.moveUnlessMoved(ctx, r, change{to: request.Expired, reason: reason}); err != nil {
			return err
		}
	}

	abandoned, err := d.abandoned(ctx, theirs)
	if err != nil {
		return err
	}
	for _, r := range abandoned {
		if err := d.moveUnlessMoved(ctx, r, change{to: request.Unknown, reason: "porta was stopped while it ran"}); err != nil {
			return err
		}
	}
	return d.DB.EraseRequests(ctx, theirs, now.Add(-KeepContent))
}

func (d *Door) moveUnlessMoved(ctx context.Context, r *request.Request, c change) error {
	err := d.move(ctx, r, c)
	if _, moved := errors.AsType[*StateError](err); moved {
		return nil
	}
	return err
}

// abandoned returns the running requests that nobody is executing any more.
func (d *Door) abandoned(ctx context.Context, among store.RequestFilter) ([]*request.Request, error) {
	if d.DB.Shared() {
		return d.DB.Abandoned(ctx, among)
	}
	among.States = []request.State{request.Running}
	running, err := store.Abridged(d.DB.Requests(ctx, among))
	return slices.DeleteFunc(running, func(r *request.Request) bool { return !d.died(r.Executor) }), err
}

// A lifeSign shows that an execution is under way, until it is released or its process dies.
type lifeSign struct {
	name    string
	release func()
}

// showAlive takes a lock that ends with the process: the database's if other machines share it, and else a file's.
func (d *Door) showAlive(ctx context.Context) (sign lifeSign, err error) {
	if d.DB.Shared() {
		sign.name, sign.release, err = d.DB.ShowAlive(ctx)
		return sign, err
	}
	if err := os.MkdirAll(d.Locks, 0o700); err != nil {
		return sign, err
	}
	name := state.NewID()
	lock := d.lockOf(name)
	return lifeSign{name, func() { remove(lock) }}, lock.Lock()
}

func (d *Door) lockOf(executor string) *flock.Flock {
	return flock.New(filepath.Join(d.Locks, filepath.Base(executor)+".lock"))
}

func (d *Door) died(executor string) bool {
	lock := d.lockOf(executor)
	free, err := lock.TryRLock()
	if free {
		remove(lock)
	}
	return free || errors.Is(err, os.ErrNotExist)
}

func remove(lock *flock.Flock) {
	// At worst an empty file stays behind.
	_ = lock.Close()
	_ = os.Remove(lock.Path())
}
