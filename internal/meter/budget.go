package meter

import (
	"context"
	"errors"
	"sync"
)

// Figures for estimates.
const (
	bytesPerToken   = 4
	tokensPerSecond = 100
	leastReply      = 64_000    // tokens set aside for a reply, whatever limit its request names
	storedInput     = 1_000_000 // and for input that the provider holds: a whole context
)

// ErrExhausted is wrapped by a Budget that has nothing left.
var ErrExhausted = errors.New("the token ceiling was hit")

// A Budget is the tokens that may still be spent. A Meter never calls it from two goroutines at once.
type Budget interface {
	// Left returns a positive number of tokens, or an error that refuses the request.
	Left(ctx context.Context) (int64, error)
	// Spend records a reply. If it cannot, it must see that no more is spent.
	Spend(Usage)
}

// Usage is what one reply cost: its output and its uncached input.
type Usage struct {
	Tokens    int64
	Estimated bool // in whole or in part
}

// A Ledger sets aside the most that each request in flight can cost, and has a further
// request wait if those could use up what is left. So it is overrun by one reply at most.
type Ledger interface {
	// SetAside waits until a request may be sent, and fails if it may not. The caller must settle, once.
	SetAside(ctx context.Context, tokens int64) (settle func(Usage), err error)
}

// A Meter holds requests to one Ledger.
type Meter struct {
	ledger Ledger
	hooks  Hooks
}

// New returns a Meter for a Budget that no other process spends.
func New(budget Budget, hooks Hooks) *Meter {
	return Over(&ownLedger{budget: budget, settled: make(chan struct{})}, hooks)
}

// Over returns a Meter for a Ledger.
func Over(ledger Ledger, hooks Hooks) *Meter { return &Meter{ledger, hooks} }

// Admit waits until the request may be sent, and fails if it may not. The
// caller must Close the Exchange.
func (m *Meter) Admit(ctx context.Context, r Request) (*Exchange, error) {
	settle, err := m.ledger.SetAside(ctx, 2*r.size/bytesPerToken+r.stored+max(r.maxOutput, leastReply)*max(r.choices, 1))
	if err != nil {
		return nil, err
	}
	return m.newExchange(r, settle), nil
}

// ownLedger is a Ledger in memory.
type ownLedger struct {
	budget Budget

	mu       sync.Mutex
	setAside int64
	largest  int64         // the dearest reply so far
	settled  chan struct{} // closed and replaced whenever a request ends
}

func (l *ownLedger) SetAside(ctx context.Context, tokens int64) (func(Usage), error) {
	for {
		share, settled, err := l.try(ctx, tokens)
		if err != nil {
			return nil, err
		}
		if share > 0 {
			return func(used Usage) { l.settle(share, used) }, nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// try returns the tokens set aside, or none and when to try again.
func (l *ownLedger) try(ctx context.Context, tokens int64) (int64, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left, err := l.budget.Left(ctx)
	if err != nil || l.setAside >= left {
		return 0, l.settled, err
	}
	share := max(tokens, l.largest)
	l.setAside += share
	return share, nil, nil
}

func (l *ownLedger) settle(share int64, used Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if used.Tokens > 0 {
		l.budget.Spend(used)
	}
	l.setAside -= share
	l.largest = max(l.largest, used.Tokens)
	close(l.settled)
	l.settled = make(chan struct{})
}
