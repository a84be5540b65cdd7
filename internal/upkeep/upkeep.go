// Package upkeep does what a daemon would: it deletes expired lines of the log
// and delivers the outbox, in the background of whichever porta is running.
package upkeep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/config"
	"porta/internal/notify"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/workspace"
)

const (
	every = 500 * time.Millisecond
	// grace is how long receivers may delay the end of a command.
	grace = time.Second
	// soon is how long a process stays behind for the next attempt at a message.
	soon = 2 * time.Minute
)

// Upkeep is the background work of one process.
type Upkeep struct {
	db      *store.DB
	dir     state.Dir
	courier *notify.Courier

	// ctx outlives the rounds, so that what is being sent can finish.
	ctx    context.Context
	cancel context.CancelFunc
	stop   chan struct{}
	done   chan struct{}
}

// Start begins the work. A command that ends at once pays two small queries for it.
func Start(db *store.DB, dir state.Dir) *Upkeep {
	u := &Upkeep{db: db, dir: dir, stop: make(chan struct{}), done: make(chan struct{})}
	u.courier = &notify.Courier{DB: db, Config: func(root string) (*config.Config, error) {
		return workspace.Workspace{Root: root, State: dir}.Trusted()
	}}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	go u.rounds()
	return u
}

func (u *Upkeep) rounds() {
	defer close(u.done)
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		// What fails is tried again in the next round, and Stop reports it if it lasts.
		select {
		case <-u.stop:
			return
		case <-u.db.Queued():
		case <-tick.C:
			_ = u.db.Expire(u.ctx, time.Now())
		}
		_ = u.courier.Dispatch(u.ctx)
	}
}

// Stop makes a last round, for which receivers get a moment. It reports whether
// a message is left that should soon be tried again: see LeaveBehind.
func (u *Upkeep) Stop() (unsent bool, err error) {
	defer u.cancel()
	close(u.stop)
	<-u.done
	ctx := context.Background()
	err = u.db.Expire(ctx, time.Now())
	defer time.AfterFunc(grace, u.cancel).Stop()
	u.courier.Wait()
	queues, unread := u.db.Queues(ctx)
	if len(queues) > 0 {
		_ = u.courier.Dispatch(u.ctx) // It fails once the grace is over.
		u.courier.Wait()
		queues, unread = u.db.Queues(ctx)
	}
	return anySoon(queues), errors.Join(err, unread)
}

func anySoon(queues []store.Queue) bool {
	return slices.ContainsFunc(queues, func(q store.Queue) bool { return time.Until(q.Due) < soon })
}

func lingering(dir state.Dir) *flock.Flock { return flock.New(dir.Join("outbox.lock")) }

// Linger keeps the work going until no message is due soon. One process at a time does so; others return at once.
func (u *Upkeep) Linger(ctx context.Context) error {
	alone := lingering(u.dir)
	defer alone.Close()
	if taken, err := alone.TryLock(); !taken {
		return err
	}
	for ; ; time.Sleep(every) {
		queues, err := u.db.Queues(ctx)
		if err != nil || !anySoon(queues) {
			return err
		}
	}
}

// LeaveBehind starts porta with args, which must make it Linger, unless one lingers already. It does not wait.
func (u *Upkeep) LeaveBehind(args ...string) error {
	other := lingering(u.dir)
	if free, err := other.TryLock(); !free {
		return err
	}
	if err := other.Close(); err != nil {
		return err
	}
	cmd, err := detached(args)
	if err != nil {
		return err
	}
	cmd.Dir = string(u.dir)
	return cmd.Start()
}
