package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"
)

// Update runs change as one transaction. When it returns nil, all of it is
// durable. An error does not prove that none of it is.
//
// On SQLite, updates that arrive together share a commit, and so a flush.
func (db *DB) Update(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	mine := &update{change: change}
	if db.writers == nil {
		db.commit(ctx, []*update{mine})
		return mine.err
	}
	db.writers.join(mine, func(batch []*update) { db.commit(context.WithoutCancel(ctx), batch) })
	return mine.err
}

type update struct {
	change func(*Tx) error
	err    error
	// turn is closed when the update is committed, or is the next to lead.
	turn  chan struct{}
	leads bool
}

// queue has one goroutine at a time commit for all that came while the last did.
type queue struct {
	mu      sync.Mutex
	waiting []*update
	busy    bool
}

func (q *queue) join(mine *update, commit func([]*update)) {
	mine.turn = make(chan struct{})
	q.mu.Lock()
	q.waiting = append(q.waiting, mine)
	if q.busy {
		q.mu.Unlock()
		if <-mine.turn; !mine.leads {
			return
		}
		q.mu.Lock()
	}
	batch := q.waiting
	q.waiting, q.busy = nil, true
	q.mu.Unlock()

	defer q.handOver(batch) // Also after a panic, which a server lives through.
	commit(batch)
}

func (q *queue) handOver(batch []*update) {
	for _, follower := range batch[1:] {
		close(follower.turn)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy = len(q.waiting) > 0; q.busy {
		q.waiting[0].leads = true
		close(q.waiting[0].turn)
	}
}

var errPanicked = errors.New("another update in the same transaction panicked")

// commit sets the error of each update. One that fails is undone without the rest.
func (db *DB) commit(ctx context.Context, batch []*update) {
	err := errPanicked
	defer func() {
		for _, u := range batch {
			u.err = cmp.Or(err, u.err)
		}
	}()
	err = db.transact(ctx, len(batch) > 1, func(tx *Tx) error {
		if len(batch) == 1 {
			return batch[0].change(tx)
		}
		for _, u := range batch {
			if _, err := tx.exec(ctx, "SAVEPOINT change"); err != nil {
				return err
			}
			if u.err = u.change(tx); u.err != nil {
				// This fails if the error took the whole transaction with it.
				if _, err := tx.exec(ctx, "ROLLBACK TO change"); err != nil {
					return errors.Join(err, errors.New(u.err.Error()))
				}
			}
			if _, err := tx.exec(ctx, "RELEASE change"); err != nil {
				return err
			}
		}
		return nil
	})
}

func (db *DB) transact(ctx context.Context, savepoints bool, change func(*Tx) error) error {
	begin := db.pool.BeginTx
	if savepoints {
		// A savepoint copies each page that it changes, by default to a file. That stays the default, for sorting and VACUUM.
		conn, err := db.pool.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := conn.ExecContext(ctx, "PRAGMA temp_store = memory"); err != nil {
			return err
		}
		defer conn.ExecContext(ctx, "PRAGMA temp_store = default") //nolint:errcheck // It touches no file, and the commit's error is the one that counts.
		begin = conn.BeginTx
	}
	tx, err := begin(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after Commit, and change's error matters more.
	queries := Queries{tx}
	if db.writers != nil {
		queries.sql = shared{tx}
	}
	changes := &Tx{Queries: queries, db: db}
	if err := change(changes); err != nil {
		return err
	}
	if changes.queued {
		defer db.announceQueued()
	}
	return tx.Commit()
}

// shared is a SQLite transaction of several callers. It ignores their contexts: an interrupt would undo the others' work.
type shared struct{ tx *sql.Tx }

func (s shared) ExecContext(_ context.Context, query string, args ...any) (sql.Result, error) {
	return s.tx.Exec(query, args...)
}

func (s shared) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.tx.Query(query, args...)
}
