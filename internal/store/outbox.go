package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"porta/internal/audit"
)

// Queue is what waits in the outbox for one receiver of one workspace.
type Queue struct {
	Workspace string    `json:"workspace"`
	Receiver  string    `json:"receiver"`
	Waiting   int64     `json:"waiting"`
	Due       time.Time `json:"next_attempt"`
	Failure   string    `json:"failure,omitempty"`
}

// Message is one notice on its way to one receiver.
type Message struct {
	// ID is the same in every attempt, so that a receiver can tell a repeat.
	ID     string
	Notice audit.Notice
	// Attempts counts this one too.
	Attempts int
}

func (c *chain) enqueue(ctx context.Context, notice audit.Notice) error {
	tx := c.tx
	for _, receiver := range c.settings().Receivers[notice.Topic] {
		if due, err := c.countNotice(ctx, notice, receiver); err != nil {
			return err
		} else if !due {
			continue
		}
		_, err := tx.exec(ctx, `INSERT INTO outbox (id, workspace, receiver, account, notice, due) VALUES ($1, $2, $3, $4, $5, $6)`,
			"msg_"+rand.Text(), notice.Workspace, receiver, notice.Account, asJSON[audit.Notice]{&notice}, notice.Time.UnixMicro())
		if err != nil {
			return err
		}
		tx.queued = true
	}
	return nil
}

// countNotice reports whether a receiver is to get a notice. In place of a flood of them, which would bury the others, it raises an alert.
func (c *chain) countNotice(ctx context.Context, n audit.Notice, receiver string) (due bool, err error) {
	limit := c.settings().Hourly[receiver]
	if n.Request == "" || limit == 0 {
		return true, nil
	}
	meter, now := OfAccount(fmt.Sprintf("%s of %q in %q to %q", n.Topic, n.Tool, n.Workspace, receiver), n.Account), time.Now()
	switch sent, err := c.tx.Used(ctx, meter, now); {
	case err != nil:
		return false, err
	case sent < limit:
		return true, c.tx.Charge(ctx, meter, 1, now.Add(time.Hour).Round(time.Minute))
	}
	return false, c.raise(ctx, audit.Alert{
		Kind: audit.AlertLimit, Workspace: n.Workspace, Account: n.Account, Subject: "notices", TraceID: n.TraceID,
		Detail: fmt.Sprintf("there are too many requests for %s to tell of each: the inbox has them all", n.Tool),
	})
}

// Queued has a value once this process has added to the outbox.
func (db *DB) Queued() <-chan struct{} { return db.queued }

func (db *DB) announceQueued() {
	select {
	case db.queued <- struct{}{}:
	default:
	}
}

// Queues returns the queues that are not empty.
func (q Queries) Queues(ctx context.Context) ([]Queue, error) {
	return Collect(each(ctx, q, func(rows *sql.Rows) (queue Queue, err error) {
		err = rows.Scan(&queue.Workspace, &queue.Receiver, &queue.Waiting, instant{&queue.Due}, &queue.Failure)
		return queue, err
	}, `SELECT workspace, receiver, COUNT(*), MIN(due), MAX(failure) FROM outbox GROUP BY workspace, receiver ORDER BY workspace, receiver`))
}

// QueueHeads is Queues without Waiting and Failure. Its cost does not grow with what piles up for a dead receiver.
func (q Queries) QueueHeads(ctx context.Context) (queues []Queue, err error) {
	for last := (Queue{}); ; queues = append(queues, last) {
		err := q.one(ctx, []any{&last.Workspace, &last.Receiver, instant{&last.Due}}, `SELECT workspace, receiver, due FROM outbox
			WHERE (workspace, receiver, due) > ($1, $2, $3) ORDER BY workspace, receiver, due LIMIT 1`, last.Workspace, last.Receiver, int64(math.MaxInt64))
		if errors.Is(err, ErrNotFound) {
			return queues, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// Claim returns the message of a queue that has been due longest, or ErrNotFound.
// Nobody else gets it during the lease; after that it is due again, so a crash loses nothing.
func (db *DB) Claim(ctx context.Context, queue Queue, lease time.Duration) (m Message, err error) {
	err = db.Update(ctx, func(tx *Tx) error {
		now := time.Now()
		return tx.one(ctx, []any{&m.ID, asJSON[audit.Notice]{&m.Notice}, &m.Attempts}, `UPDATE outbox SET due = $4, attempts = attempts + 1
			WHERE due <= $3 AND id = (SELECT id FROM outbox WHERE workspace = $1 AND receiver = $2 ORDER BY due LIMIT 1)
			RETURNING id, notice, attempts`, queue.Workspace, queue.Receiver, now.UnixMicro(), now.Add(lease).UnixMicro())
	})
	return m, err
}

// Dequeue takes a message out of the outbox.
func (tx *Tx) Dequeue(ctx context.Context, id string) error {
	_, err := tx.exec(ctx, `DELETE FROM outbox WHERE id = $1`, id)
	return err
}

// Postpone notes why a message was not delivered, and when to try again.
func (tx *Tx) Postpone(ctx context.Context, id, failure string, until time.Time) error {
	_, err := tx.exec(ctx, `UPDATE outbox SET due = $2, failure = $3 WHERE id = $1`, id, until.UnixMicro(), failure)
	return err
}
