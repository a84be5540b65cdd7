// Package door is the one path from a call to its effect. It decides, records,
// asks and executes, and nothing else in porta does.
//
// A decision or a change of state is stored in one transaction with its line in
// the log: if the line cannot be written, it did not happen.
package door

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/clock"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/store"
)

// Limits and lifetimes.
const (
	// DefaultExpiry is how long a request waits, or an approval is held.
	DefaultExpiry = 7 * 24 * time.Hour
	// CustomerExpiry is the same for a request that a customer answers.
	CustomerExpiry = 10 * time.Minute
	// KeepContent is how long a request's exact content outlives it.
	KeepContent = 7 * 24 * time.Hour
	// MaxOutput is how much of a tool's output is kept.
	MaxOutput = 4 << 20
	// OutputCut stands in for the rest.
	OutputCut = "\n[porta kept only the first 4 MiB of the output]\n"

	maxOpenRequests = 1000    // For one tool of one account in one workspace.
	maxKeptBytes    = 2 << 30 // For one account in one workspace.
)

// Door holds requests until a person answers. It is safe for many goroutines and many processes.
type Door struct {
	DB      *store.DB
	Catalog Catalog
	// Locks is a folder in which executing processes show that they are alive.
	Locks string
	// Now is the clock, and the database's if nil.
	Now func() time.Time
	// Journal, if set, lets reads and refusals share a flush. It is for a process that serves many calls.
	Journal *store.Journal
	// Remark, if set, returns what a person should know of a call besides its content. The hash does not cover it.
	Remark func(request.Call) string
	// StoredPerDay, if set, returns how many bytes a day a call's account may make porta store. Zero is no limit.
	StoredPerDay func(request.Call) int64

	allowances allowances
	advances   sync.Map  // Of quotas, by meter.
	digests    sync.Pool // Of hashes under the log's key.
}

// Close gives back the quota that was taken in advance, flushes the log, and closes the catalog and the database.
func (d *Door) Close() (err error) {
	d.advances.Range(func(m, a any) bool {
		d.endAdvance(m.(meter), a.(*advance))
		return true
	})
	err = d.FlushAllowances()
	if d.Journal != nil {
		err = errors.Join(err, d.Journal.Flush(context.Background()))
	}
	return errors.Join(err, d.Catalog.Close(), d.DB.Close())
}

func (d *Door) now() time.Time {
	if d.Now != nil {
		return d.Now()
	}
	return d.DB.Now()
}

// ErrNoRequest says that no request has the given id.
var ErrNoRequest = errors.New("no such request")

// NoRequest returns the error for an id that names nothing the asker may see.
func NoRequest(id string) error {
	return hint.With(fmt.Errorf("%w: %q", ErrNoRequest, id), "`porta inbox` lists the requests that wait")
}

// Get returns a request as it stands now, without the bytes of its files.
func (d *Door) Get(ctx context.Context, id string) (*request.Request, error) {
	if err := d.SettleFor(ctx, store.RequestFilter{ID: id}); err != nil {
		return nil, err
	}
	r, err := d.DB.Request(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, NoRequest(id)
	}
	return r, err
}

// Each streams requests as they stand now, oldest first, without the bytes of their files. An error is the last thing it yields.
func (d *Door) Each(ctx context.Context, filter store.RequestFilter) iter.Seq2[*request.Request, error] {
	if err := d.SettleFor(ctx, filter); err != nil {
		return func(yield func(*request.Request, error) bool) { yield(nil, err) }
	}
	return d.DB.Requests(ctx, filter)
}

// List is Each, gathered and so abridged.
func (d *Door) List(ctx context.Context, filter store.RequestFilter) ([]*request.Request, error) {
	return store.Abridged(d.Each(ctx, filter))
}

// Wait blocks until a request ends.
func (d *Door) Wait(ctx context.Context, id string) (*request.Request, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		r, err := d.Get(ctx, id)
		if err != nil || r.State.Ended() {
			return r, err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// StateError says that a request's state does not allow what was asked.
type StateError struct{ Request *request.Request }

func (e *StateError) Error() string { return e.Request.Status() }

// change is one step in a request's life.
type change struct {
	to     request.State
	reason string
	result []byte
	by     string // Who decided, if a person did.
}

// move takes r one step on, and updates it. If another process moved it first, the error is a *StateError.
func (d *Door) move(ctx context.Context, r *request.Request, c change) error {
	return d.ifMoved(ctx, r, d.DB.Update(ctx, func(tx *store.Tx) error { return d.moveIn(ctx, tx, r, c) }))
}

// ifMoved turns the error of losing a race for r into a *StateError.
func (d *Door) ifMoved(ctx context.Context, r *request.Request, err error) error {
	if !errors.Is(err, store.ErrMoved) {
		return err
	}
	current, err := d.DB.Request(ctx, r.ID)
	if err != nil {
		return err
	}
	return &StateError{current}
}

func (d *Door) moveIn(ctx context.Context, tx *store.Tx, r *request.Request, c change) error {
	from := r.State
	r.State, r.Reason, r.Result = c.to, c.reason, c.result
	if c.to.Ended() {
		r.Ended = d.now()
	}
	kept := *r
	if len(r.Result) > MaxOutput {
		kept.Result = slices.Concat(r.Result[:MaxOutput], []byte(OutputCut))
	}
	if err := tx.MoveRequest(ctx, &kept, from); err != nil {
		return err
	}
	event := audit.OfState(r)
	event.By = c.by
	if c.by == "" && c.to != request.Failed && c.to != request.Unknown { // A tool's errors may quote its arguments.
		event.Detail = r.Personal.Excerpt(c.reason, audit.MaxText)
	}
	return tx.Record(ctx, event)
}
