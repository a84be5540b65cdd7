// Package clock waits for time to pass.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d or the end of ctx, and returns the cause of that end, if it has come.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
