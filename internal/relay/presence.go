package relay

import (
	"context"
	"reflect"
	"sync"
	"time"

	"porta/internal/store"
	"porta/internal/task"
)

const (
	// betweenCalls is how long a worker with no call open still counts as online.
	betweenCalls = 5 * time.Second
	// saveEvery bounds how early a relay that has crashed puts the worker's last call.
	saveEvery = time.Minute
)

// presence is what the relay knows of its worker.
type presence struct {
	db *store.DB

	mu           sync.Mutex
	known, saved store.RelayWorker
	calls        int
}

func loadPresence(ctx context.Context, db *store.DB) (*presence, error) {
	saved, err := db.RelayWorker(ctx)
	return &presence{db: db, known: saved, saved: saved}, err
}

// call counts the worker as online until it hangs up.
func (p *presence) call() (hangUp func()) {
	count := func(calls int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.calls += calls
		p.known.Seen = time.Now()
	}
	count(1)
	return func() { count(-1) }
}

// hear takes the worker's word about itself, durably.
func (p *presence) hear(ctx context.Context, status task.Status) error {
	p.mu.Lock()
	p.known.Status = status
	p.mu.Unlock()
	return p.save(ctx, saveEvery)
}

// save stores what is known, unless it differs from what is stored only by a call less than lag later.
func (p *presence) save(ctx context.Context, lag time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known.Seen.Sub(p.saved.Seen) <= lag && reflect.DeepEqual(p.known.Status, p.saved.Status) {
		return nil
	}
	err := p.db.Update(ctx, func(tx *store.Tx) error { return tx.SaveRelayWorker(ctx, p.known) })
	if err == nil {
		p.saved = p.known
	}
	return err
}

func (p *presence) now() (worker store.RelayWorker, online bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known, p.calls > 0 || time.Since(p.known.Seen) < betweenCalls
}
