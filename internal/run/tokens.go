package run

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/meter"
	"porta/internal/store"
)

// tokenGrace lets an agent show why its model stopped, and exit by itself.
const tokenGrace = 5 * time.Second

// tokenBudget keeps the two token ceilings: the run's, and the workspace's
// over the last 24 hours. No request waits for the disk, but the first.
type tokenBudget struct {
	run *run

	spent      int64 // by this run
	today      int64 // never less than the truth, once known
	todayKnown bool
	saving     sync.WaitGroup
}

func (b *tokenBudget) Left(ctx context.Context) (int64, error) {
	ceilings := b.run.Config.Ceilings
	perRun, perDay := int64(ceilings.Tokens), int64(ceilings.TokensPerDay)
	if perDay > 0 && (!b.todayKnown || b.today >= perDay) {
		b.saving.Wait()
		today, err := b.run.Door.DB.TokensSpent(ctx, b.run.Workspace.Root, time.Now().Add(-24*time.Hour))
		if err != nil {
			return 0, err
		}
		b.today, b.todayKnown = today, true
	}
	left := int64(math.MaxInt64)
	for _, ceiling := range []struct {
		key          string
		spent, limit int64
	}{{"tokens", b.spent, perRun}, {"tokens_per_day", b.today, perDay}} {
		if ceiling.limit == 0 {
			continue
		}
		if left = min(left, ceiling.limit-ceiling.spent); left <= 0 {
			b.run.hit(ceiling.key, tokenGrace)
			return 0, fmt.Errorf("%w: %d spent, and [ceilings] has %s = %d", meter.ErrExhausted, ceiling.spent, ceiling.key, ceiling.limit)
		}
	}
	return left, nil
}

func (b *tokenBudget) Spend(used meter.Usage) {
	ctx, r := context.Background(), b.run
	b.spent += used.Tokens
	b.today += used.Tokens
	r.update(func(record *store.Run) { record.Used.Tokens = b.spent })
	b.saving.Go(func() {
		if used.Estimated {
			r.note(audit.Event{Kind: audit.RunNotice, Detail: "some tokens are estimated: a reply was cut, or reported no usage"})
		}
		err := r.Door.DB.Update(ctx, func(tx *store.Tx) error { return tx.SpendTokens(ctx, r.Workspace.Root, time.Now(), used.Tokens) })
		if err != nil {
			r.Box.Stop(fmt.Errorf("tokens cannot be counted: %w", err))
		}
	})
	_, _ = b.Left(ctx) // Ends the run if that reply reached a ceiling.
}
