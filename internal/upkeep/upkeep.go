// Package upkeep does what a daemon would: it deletes expired lines of the log
// and delivers the outbox, in the background of whichever porta is running.
package upkeep

import (
	"context"
	"errors"
	"time"

	"porta/internal/config"
	"porta/internal/notify"
	"porta/internal/store"
	"porta/internal/workspace"
)

const every = 500 * time.Millisecond

// Upkeep is the background work of one process.
type Upkeep struct {
	db      *store.DB
	courier *notify.Courier

	// ctx outlives the rounds, so that what is being sent can finish.
	ctx    context.Context
	cancel context.CancelFunc
	stop   chan struct{}
	done   chan struct{}
	hasten chan struct{}

	idleAt time.Time // When the latest round found nothing to send, if it did.
}

// Start begins the work. A command that ends at once pays two small queries for it.
func Start(db *store.DB, workspaces workspace.Finder) *Upkeep {
	u := &Upkeep{db: db, stop: make(chan struct{}), done: make(chan struct{}), hasten: make(chan struct{}, 1)}
	u.courier = &notify.Courier{DB: db, Config: func(root string) (*config.Config, error) {
		return workspaces.At(root).Trusted()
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
			u.idleAt = time.Time{}
			_, _ = u.courier.Dispatch(u.ctx)
		case <-u.hasten:
			u.round()
		case <-tick.C:
			u.round()
		}
	}
}

func (u *Upkeep) round() {
	unexpired := u.db.Expire(u.ctx, u.db.Now())
	queues, unread := u.courier.Dispatch(u.ctx)
	if u.idleAt = (time.Time{}); len(queues) == 0 && unexpired == nil && unread == nil {
		u.idleAt = time.Now()
	}
}

// Hasten makes the next round now, when the caller has time to spare, so that Stop may need none.
func (u *Upkeep) Hasten() {
	select {
	case u.hasten <- struct{}{}:
	default:
	}
}

// Stop makes a last round, for which receivers get as long as grace. It returns what is left to the next porta.
func (u *Upkeep) Stop(grace time.Duration) (unsent []store.Queue, err error) {
	defer u.cancel()
	close(u.stop)
	<-u.done
	if time.Since(u.idleAt) < every && len(u.db.Queued()) == 0 {
		u.courier.Wait()
		return nil, nil
	}
	ctx := context.Background()
	err = u.db.Expire(ctx, u.db.Now())
	defer time.AfterFunc(grace, u.cancel).Stop()
	u.courier.Wait()
	unsent, unread := u.db.Queues(ctx)
	if len(unsent) > 0 {
		_, _ = u.courier.Dispatch(u.ctx) // It fails once the grace is over.
		u.courier.Wait()
		unsent, unread = u.db.Queues(ctx)
	}
	return unsent, errors.Join(err, unread)
}
