package login

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/clock"
)

const (
	lockRetry = 25 * time.Millisecond
	heartbeat = 2 * time.Second
	abandoned = time.Minute
)

// lockFile takes the kernel's lock on path, opened with flag, as Codex does.
func lockFile(ctx context.Context, path string, flag int) (unlock func(), err error) {
	lock := flock.New(path, flock.SetFlag(flag))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// lockFolder locks as Claude Code does: whoever makes the folder holds the
// lock, and touches it to show that they live.
func lockFolder(ctx context.Context, path string) (unlock func(), err error) {
	if err := makeWhenFree(ctx, path); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	released := make(chan struct{})
	go func() {
		for {
			select {
			case <-released:
				return
			case now := <-time.After(heartbeat):
				_ = os.Chtimes(path, now, now)
			}
		}
	}()
	return func() {
		close(released)
		_ = os.Remove(path)
	}, nil
}

func makeWhenFree(ctx context.Context, path string) error {
	for {
		if err := os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
			return err
		}
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(path)
		}
		if clock.Sleep(ctx, lockRetry) != nil {
			return ctx.Err()
		}
	}
}
