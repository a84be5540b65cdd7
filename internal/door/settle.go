package door

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
)

// Settle does what time and crashes have made due. There is no daemon, so every look at the door starts with it.
func (d *Door) Settle(ctx context.Context) error {
	now := d.now()
	overdue, err := store.Collect(d.DB.Requests(ctx, store.RequestFilter{
		States: []request.State{request.Waiting, request.Approved}, ExpiresBy: now,
	}))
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

	running, err := store.Collect(d.DB.Requests(ctx, store.RequestFilter{States: []request.State{request.Running}}))
	if err != nil {
		return err
	}
	for _, r := range running {
		if !d.died(r.Executor) {
			continue
		}
		if err := d.moveUnlessMoved(ctx, r, change{to: request.Unknown, reason: "porta was stopped while it ran"}); err != nil {
			return err
		}
	}
	return d.DB.EraseRequests(ctx, now.Add(-KeepContent))
}

func (d *Door) moveUnlessMoved(ctx context.Context, r *request.Request, c change) error {
	err := d.move(ctx, r, c)
	if _, moved := errors.AsType[*StateError](err); moved {
		return nil
	}
	return err
}

// lifeSign is a file lock, which the kernel lets go of when its holder dies.
type lifeSign struct {
	name string
	lock *flock.Flock
}

func (d *Door) lifeSign(name string) lifeSign {
	return lifeSign{name, flock.New(filepath.Join(d.Locks, name+".lock"))}
}

func (d *Door) showAlive() (lifeSign, error) {
	sign := d.lifeSign(state.NewID())
	if err := os.MkdirAll(d.Locks, 0o700); err != nil {
		return sign, err
	}
	return sign, sign.lock.Lock()
}

func (d *Door) died(executor string) bool {
	sign := d.lifeSign(executor)
	free, err := sign.lock.TryRLock()
	if free {
		sign.release()
	}
	return free || errors.Is(err, os.ErrNotExist)
}

func (s lifeSign) release() {
	// At worst an empty file stays behind.
	_ = s.lock.Close()
	_ = os.Remove(s.lock.Path())
}
