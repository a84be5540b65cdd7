package meter

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

// Figures for estimates.
const (
	bytesPerToken   = 4
	tokensPerSecond = 100
	leastReply      = 64_000 // tokens set aside for a reply, whatever limit its request names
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

// A Meter holds requests to one Budget, which is overrun by one reply at most.
// It sets aside the most that each request in flight can cost, and a further
// request waits if those could use up what is left.
type Meter struct {
	budget Budget
	hooks  Hooks

	mu       sync.Mutex
	setAside int64
	largest  int64         // the dearest reply so far
	settled  chan struct{} // closed and replaced whenever a request ends
}

// New returns a Meter.
func New(budget Budget, hooks Hooks) *Meter {
	return &Meter{budget: budget, hooks: hooks, settled: make(chan struct{})}
}

// Admit waits until the request may be sent, and fails if it may not. The
// caller must Close the Exchange.
func (m *Meter) Admit(ctx context.Context, r Request) (*Exchange, error) {
	for {
		share, settled, err := m.setAsideFor(ctx, r)
		if err != nil {
			return nil, err
		}
		if share > 0 {
			return m.newExchange(r, share), nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// setAsideFor returns the tokens set aside for r, or none and when to try again.
func (m *Meter) setAsideFor(ctx context.Context, r Request) (int64, <-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	left, err := m.budget.Left(ctx)
	if err != nil || m.setAside >= left {
		return 0, m.settled, err
	}
	share := max(2*r.size/bytesPerToken+max(r.maxOutput, leastReply)*max(r.choices, 1), m.largest)
	m.setAside += share
	return share, nil, nil
}

func (m *Meter) settle(share int64, used Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if used.Tokens > 0 {
		m.budget.Spend(used)
	}
	m.setAside -= share
	m.largest = max(m.largest, used.Tokens)
	close(m.settled)
	m.settled = make(chan struct{})
}

// Stop returns the status and error type that make this dialect's agent show
// the message and exit, where others have it retry or try another model.
func (d Dialect) Stop() (status int, errorType string) {
	if d == Anthropic {
		return http.StatusPaymentRequired, "billing_error"
	}
	return http.StatusBadRequest, "invalid_request_error"
}
