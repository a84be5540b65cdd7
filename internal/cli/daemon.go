package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// untilStopped returns the context of a server, which SIGINT and SIGTERM end.
func untilStopped(ctx context.Context) (_ context.Context, stop func()) {
	ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)                            // A second signal does not wait.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log's reader may go away.
	return ctx, stop
}

// complainer returns complain for many goroutines.
func (a *app) complainer() func(error) {
	var speaking sync.Mutex
	return func(err error) {
		speaking.Lock()
		defer speaking.Unlock()
		a.complain(err)
	}
}
