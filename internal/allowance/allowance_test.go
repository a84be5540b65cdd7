package allowance_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"porta/internal/allowance"
	"porta/internal/meter"
	"porta/internal/store"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

func watch(t *testing.T, limit int64, spent *atomic.Int64) allowance.Watch {
	return allowance.Watch{Limit: func() int64 { return limit }, Spent: func() { spent.Add(1) }, Fault: func(err error) { t.Error(err) }}
}

func TestProcessesShareOneDay(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		processes := []*store.DB{open(), open(), open()}
		for _, c := range []struct {
			account              string
			limit, replies, told int64
		}{{"tight", 250_000, 3, 1}, {"free", 0, 12, 0}} {
			var (
				replies, told atomic.Int64
				all           sync.WaitGroup
			)
			for i := range 12 {
				all.Go(func() {
					settle, err := allowance.Open(processes[i%3], c.account, watch(t, c.limit, &told)).SetAside(t.Context(), 1)
					if err == nil {
						replies.Add(1)
						time.Sleep(20 * time.Millisecond)
						settle(meter.Usage{Tokens: 100_000})
					} else if !errors.Is(err, meter.ErrExhausted) {
						t.Error(err)
					}
				})
			}
			if all.Wait(); replies.Load() != c.replies || told.Load() != c.told {
				t.Errorf("%+v: there were %d replies, and the end was told %d times", c, replies.Load(), told.Load())
			}
		}
	})
}

func TestARequestWaitsOnlyWhileTokensAreSetAside(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		account := allowance.Open(open(), "A-1", watch(t, 1000, new(atomic.Int64)))
		settle, err := account.SetAside(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := account.SetAside(ctx, 1); err == nil || errors.Is(err, meter.ErrExhausted) {
			t.Fatalf("a second request did not wait: %v", err)
		}
		settle(meter.Usage{})
		if settle, err = account.SetAside(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		settle(meter.Usage{})
	})
}
