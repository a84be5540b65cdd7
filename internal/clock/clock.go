// Package clock waits for time to pass.
package clock

import (
	"context"
	"time"
)

// Sleep returns nil after d, or ctx.Err() if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
