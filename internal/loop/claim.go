package loop

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/hint"
	"porta/internal/stop"
	"porta/internal/workspace"
)

// fileClockLag is how far behind the kernel's clock for files can be.
const fileClockLag = 10 * time.Millisecond

// signalled is the cause of a context that a signal ended.
type signalled struct{ syscall.Signal }

func (s signalled) Error() string { return "stopped by a signal: " + s.String() }

// Claim makes the caller the one loop of a workspace, also between its cycles.
// The context ends on `porta stop`, Ctrl-C or SIGTERM.
func Claim(ctx context.Context, w workspace.Workspace) (_ context.Context, release func(), err error) {
	ctx, done, err := stop.Listen(ctx, w.Dir())
	if err != nil {
		return nil, nil, err
	}
	lock := flock.New(filepath.Join(w.Dir(), "loop.lock"))
	taken, err := lock.TryLock()
	if err == nil && !taken {
		err = hint.With(fmt.Errorf("another loop is going in %s", w.Root), "end it with `porta stop`, or work in another git worktree")
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		select {
		case sig := <-signals:
			cancel(signalled{sig.(syscall.Signal)})
		case <-ctx.Done():
		}
		signal.Stop(signals) // A second Ctrl-C is not held back.
	}()
	return ctx, func() {
		time.Sleep(fileClockLag) // So that the owner's next edit of the prompt is not dated within a run.
		cancel(nil)
		lock.Close()
		done()
	}, nil
}
