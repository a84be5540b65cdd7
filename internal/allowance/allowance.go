// Package allowance keeps each account's tokens for the day. What is spent, and what is set
// aside for replies under way, are in the database, so every process that uses it agrees.
package allowance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"porta/internal/meter"
	"porta/internal/store"
)

const (
	day = 24 * time.Hour
	// leastShare is set aside for any reply: the longest output of today's models.
	leastShare = 128_000
	// lease is how long tokens stay set aside after their process has died.
	lease = 15 * time.Second
	// poll is how often a waiting request looks for a reply that ended in another process.
	poll = 100 * time.Millisecond
)

// Account is one account's meter.Ledger, over a rolling day. It is safe for many goroutines.
type Account struct {
	db          *store.DB
	spent, held string // Meters.
	watch       Watch

	turn    chan struct{} // Held by the one waiting request that asks the database.
	settled chan struct{}
}

// Watch is what an Account asks and tells.
type Watch struct {
	// Limit returns the tokens of a day, or 0 for no limit.
	Limit func() int64
	// Spent is told of the reply that uses up the day's tokens.
	Spent func()
	// Fault is told of tokens that could not be recorded.
	Fault func(error)
}

// Open returns an account's ledger. It touches nothing.
func Open(db *store.DB, account string, watch Watch) *Account {
	return &Account{
		db: db, spent: store.OfAccount("tokens", account), held: store.OfAccount("tokens set aside", account), watch: watch,
		turn: make(chan struct{}, 1), settled: make(chan struct{}, 1),
	}
}

var errBusy = errors.New("replies under way could use up what is left")

// SetAside implements meter.Ledger.
func (a *Account) SetAside(ctx context.Context, tokens int64) (settle func(meter.Usage), err error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		h := hold{a, max(tokens, leastShare), a.db.Now().Add(lease)}
		if err := a.db.Update(ctx, func(tx *store.Tx) error { return h.take(ctx, tx) }); err == nil {
			return h.keep(context.WithoutCancel(ctx)), nil
		} else if !errors.Is(err, errBusy) {
			return nil, err
		}
		select {
		case <-a.settled:
		case <-time.After(poll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// lock returns the account's tokens, and keeps others from them until the transaction ends.
func (a *Account) lock(ctx context.Context, tx *store.Tx) (spent, held int64, err error) {
	if spent, err = tx.Used(ctx, a.spent, a.db.Now()); err == nil {
		held, err = tx.Used(ctx, a.held, a.db.Now())
	}
	return spent, held, err
}

// A hold is tokens set aside until a time.
type hold struct {
	*Account
	tokens int64
	until  time.Time
}

func (h hold) take(ctx context.Context, tx *store.Tx) error {
	spent, held, err := h.lock(ctx, tx)
	switch limit := h.watch.Limit(); {
	case err != nil:
		return err
	case limit > 0 && spent >= limit:
		return fmt.Errorf("%w: this account has spent %d in a day, and [limits] has tokens_per_day = %d", meter.ErrExhausted, spent, limit)
	case limit > 0 && spent+held >= limit:
		return errBusy
	}
	return tx.Charge(ctx, h.held, h.tokens, h.until)
}

// keep renews the hold until it is settled.
func (h hold) keep(ctx context.Context) (settle func(meter.Usage)) {
	cost, done := make(chan int64), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-time.After(lease / 3):
				until := h.db.Now().Add(lease)
				if _, err := h.replace(ctx, h.held, h.tokens, until); err == nil { // Else the next try is still in time.
					h.until = until
				}
			case tokens := <-cost:
				h.spend(ctx, tokens)
				return
			}
		}
	}()
	return func(used meter.Usage) {
		cost <- used.Tokens
		<-done
	}
}

// spend tries for as long as the hold keeps others waiting. A failure that was in fact stored counts twice, which is the safe side.
func (h hold) spend(ctx context.Context, tokens int64) {
	lapses := h.db.Now().Add(day).Truncate(time.Minute).Add(time.Minute) // One row a minute.
	before, err := h.replace(ctx, h.spent, tokens, lapses)
	for ; err != nil && h.db.Now().Before(h.until); before, err = h.replace(ctx, h.spent, tokens, lapses) {
		time.Sleep(poll)
	}
	if limit := h.watch.Limit(); err != nil {
		h.watch.Fault(fmt.Errorf("%d tokens could not be counted: %w", tokens, err))
	} else if before < limit && limit <= before+tokens {
		h.watch.Spent()
	}
	select {
	case h.settled <- struct{}{}:
	default:
	}
}

// replace gives the hold back and makes a charge, in one step. It returns what was spent before.
func (h hold) replace(ctx context.Context, meter string, tokens int64, lapses time.Time) (spent int64, err error) {
	err = h.db.Update(ctx, func(tx *store.Tx) (err error) {
		if spent, _, err = h.lock(ctx, tx); err != nil {
			return err
		}
		if err := tx.Charge(ctx, h.held, -h.tokens, h.until); err != nil {
			return err
		}
		if err := tx.Charge(ctx, meter, tokens, lapses); err != nil || meter != h.spent {
			return err
		}
		return tx.NoteTokens(ctx, store.ByConversations, h.db.Now(), tokens)
	})
	return spent, err
}
