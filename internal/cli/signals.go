package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilStopped returns the context of a server, which SIGINT and SIGTERM end.
func untilStopped(ctx context.Context) (_ context.Context, stop func()) {
	ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)                            // A second signal does not wait.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log's reader may go away.
	return ctx, stop
}

// interruptible returns a context that Ctrl-C or a request to terminate ends, so that the outcome can still be recorded.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
