package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/audit"
)

const (
	flushEvery = 40 * time.Millisecond
	// maxLate is how old a line may be, and not yet durable, before new ones must wait for it.
	maxLate = 50 * time.Millisecond
)

// Journal lets lines about calls that change nothing share a flush. Once a flush
// has failed it takes no more until one succeeds, so those calls are refused.
type Journal struct {
	db *DB

	flushing sync.Mutex // Held through a flush, so that lines keep their order.

	mu      sync.Mutex
	pending []audit.Event // Not yet known to be durable, oldest first.
	failed  bool
	timer   *time.Timer // Set while a flush is due.
}

// NewJournal returns a journal that writes to db. Flush it before closing db.
func NewJournal(db *DB) (*Journal, error) {
	if db.journals != nil {
		if err := db.journals.RLock(); err != nil {
			return nil, err
		}
	}
	return &Journal{db: db}, nil
}

// AwaitJournals gives every process's journal the time to store what it has taken so far.
// On SQLite it returns at once if no process keeps one.
func (db *DB) AwaitJournals() {
	if db.journals != nil {
		probe := flock.New(db.journals.Path())
		if none, _ := probe.TryLock(); none && probe.Close() == nil { // In doubt, it waits.
			return
		}
	}
	time.Sleep(maxLate)
}

// Record promises to log an event within moments.
func (j *Journal) Record(ctx context.Context, event audit.Event) error {
	event.Time = time.Now()
	j.mu.Lock()
	if j.failed || len(j.pending) > 0 && event.Time.Sub(j.pending[0].Time) > maxLate {
		j.mu.Unlock()
		if err := j.flushOlderThan(ctx, event.Time.Add(-maxLate)); err != nil {
			return err
		}
		j.mu.Lock()
	}
	defer j.mu.Unlock()
	j.pending = append(j.pending, event)
	j.schedule(flushEvery)
	return nil
}

func (j *Journal) schedule(after time.Duration) {
	if j.timer == nil {
		// A failure is kept, and told to the next caller.
		j.timer = time.AfterFunc(after, func() { _ = j.Flush(context.Background()) })
	}
}

// Flush makes every line so far durable.
func (j *Journal) Flush(ctx context.Context) error { return j.flushOlderThan(ctx, time.Now()) }

// flushOlderThan does nothing if another flush has meanwhile taken every line up to a time.
func (j *Journal) flushOlderThan(ctx context.Context, t time.Time) error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	batch, failed := j.pending, j.failed
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
	j.mu.Unlock()

	var err error
	if len(batch) > 0 && (failed || !batch[0].Time.After(t)) {
		err = j.store(context.WithoutCancel(ctx), batch, failed)
	} else {
		batch = nil
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failed = err != nil; j.failed {
		j.schedule(time.Second)
		return fmt.Errorf("the log cannot be written: %w", err)
	}
	if j.pending = slices.Delete(j.pending, 0, len(batch)); len(j.pending) > 0 {
		j.schedule(flushEvery - time.Since(j.pending[0].Time))
	}
	return nil
}

// store logs a batch. A flush that failed may have been stored all the same, so after one it leaves out what the log has.
func (j *Journal) store(ctx context.Context, batch []audit.Event, again bool) error {
	if !again {
		return j.db.Record(ctx, batch...)
	}
	var missing []audit.Event
	for _, e := range batch {
		_, err := first(j.db.Events(ctx, EventFilter{Since: e.Time, Until: e.Time.Add(time.Microsecond), TraceID: e.TraceID, Kind: e.Kind}))
		if errors.Is(err, ErrNotFound) {
			missing = append(missing, e)
		} else if err != nil {
			return err
		}
	}
	return j.db.Record(ctx, missing...)
}
