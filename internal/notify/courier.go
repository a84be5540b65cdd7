// Package notify delivers the outbox: by signed webhook, ntfy or mail. A message
// leaves the outbox only once its receiver has accepted it, so it arrives at least once.
package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/render"
	"porta/internal/store"
)

const (
	// patience is how long a receiver has to accept a message.
	patience = 10 * time.Second
	// lease is how long a message stays with a process that may have died.
	lease = patience + 2*time.Second

	firstPause   = time.Second
	longestPause = time.Hour
	// mostAttempts take at least three days.
	mostAttempts = 84
)

// Courier delivers what is due. Any number may work on one database.
type Courier struct {
	DB *store.DB
	// Config returns a workspace's trusted configuration.
	Config func(workspace string) (*config.Config, error)

	serving sync.Map // The queues in hand, by workspace and receiver.
	work    sync.WaitGroup
}

// Dispatch starts on each queue that is due and not in hand, and returns all that it found. Queues do not wait for
// one another, so a dead receiver delays nobody else. Ending ctx gives the messages back.
func (c *Courier) Dispatch(ctx context.Context) (found []store.Queue, err error) {
	queues, err := c.DB.QueueHeads(ctx)
	for _, queue := range queues {
		key := [2]string{queue.Workspace, queue.Receiver}
		if queue.Due.After(time.Now()) {
			continue
		}
		if _, inHand := c.serving.LoadOrStore(key, true); !inHand {
			c.work.Go(func() {
				defer c.serving.Delete(key)
				for ctx.Err() == nil && c.deliverNext(ctx, queue) == nil {
					continue // Until the first failure, which the outbox keeps.
				}
			})
		}
	}
	return queues, err
}

// Wait returns once nothing is in hand. It must not overlap Dispatch.
func (c *Courier) Wait() { c.work.Wait() }

func (c *Courier) deliverNext(ctx context.Context, queue store.Queue) error {
	m, err := c.DB.Claim(ctx, queue, lease)
	if err != nil {
		return err
	}
	failure := c.sendTo(ctx, queue, m)
	interrupted := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	return errors.Join(failure, c.DB.Update(ctx, func(tx *store.Tx) error {
		switch {
		case failure == nil:
			return tx.Dequeue(ctx, m.ID)
		case interrupted:
			return tx.Postpone(ctx, m.ID, "it had not answered when porta ended", time.Now().Add(pauseAfter(m.Attempts)))
		case m.Attempts < mostAttempts:
			return tx.Postpone(ctx, m.ID, render.Excerpt(failure.Error(), 300), time.Now().Add(pauseAfter(m.Attempts)))
		}
		return errors.Join(tx.Record(ctx, givenUp(queue, m, failure)), tx.Dequeue(ctx, m.ID))
	}))
}

func pauseAfter(attempts int) time.Duration {
	return min(firstPause<<min(attempts-1, 16), longestPause)
}

func givenUp(queue store.Queue, m store.Message, failure error) audit.Event {
	return audit.Event{
		Kind: audit.NotifyFailed, Workspace: queue.Workspace, Account: m.Notice.Account, TraceID: m.Notice.TraceID,
		Subject: queue.Receiver, Detail: fmt.Sprintf("%s was given up after %d attempts: %v", m.Notice.Topic, m.Attempts, failure),
	}
}

func (c *Courier) sendTo(ctx context.Context, queue store.Queue, m store.Message) error {
	cfg, err := c.Config(queue.Workspace)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(cfg.Notify, func(n config.Notify) bool { return n.Receiver() == queue.Receiver })
	if i < 0 {
		return errors.New("no [[notify]] names this receiver any more")
	}
	return Receiver{c.DB, cfg, cfg.Notify[i]}.Send(ctx, m)
}
