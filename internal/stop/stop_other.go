//go:build !linux

package stop

import "context"

// Listen hears nothing: runs need Linux.
func Listen(ctx context.Context, _ string) (_ context.Context, done func(), err error) {
	return ctx, func() {}, nil
}

// Ask finds nothing to stop: runs need Linux.
func Ask(context.Context, string) error { return ErrIdle }

// Listening is false: runs need Linux.
func Listening(string) bool { return false }
