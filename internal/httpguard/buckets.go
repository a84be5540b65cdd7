package httpguard

import (
	"maps"
	"sync"
	"time"

	"porta/internal/config"
)

// Buckets holds each key to a rate. It keeps one instant for a key, and only
// while its bucket is not full. The zero value is ready, and safe for many goroutines.
type Buckets struct {
	mu      sync.Mutex
	fullAt  map[string]time.Time
	sweepAt int // The size at which to drop the full ones.
}

// Take counts one request and returns 0, or counts nothing and returns how long
// it must wait. Up to burst may come at once. With no rate or no burst, nothing waits.
func (b *Buckets) Take(key string, rate config.Rate, burst config.Count) (wait time.Duration) {
	if rate.Count == 0 || burst == 0 {
		return 0
	}
	interval := max(time.Duration(rate.Per)/time.Duration(rate.Count), 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	owed := max(b.fullAt[key].Sub(now), 0)
	if spare := int64(burst - 1); int64((owed+interval-1)/interval) > spare {
		return owed - time.Duration(spare)*interval
	}
	if b.fullAt == nil {
		b.fullAt = map[string]time.Time{}
	}
	if len(b.fullAt) >= b.sweepAt {
		maps.DeleteFunc(b.fullAt, func(_ string, full time.Time) bool { return full.Before(now) })
		b.sweepAt = 2*len(b.fullAt) + 1024
	}
	b.fullAt[key] = now.Add(owed + interval)
	return 0
}
