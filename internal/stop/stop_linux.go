package stop

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"porta/internal/clock"
)

func fifo(stateDir string) string { return filepath.Join(stateDir, "stop") }

// Listen returns a context that ends with [ErrAsked] when [Ask] is called on
// stateDir. Call done once all is put away: Ask waits for that.
func Listen(ctx context.Context, stateDir string) (_ context.Context, done func(), err error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, nil, err
	}
	if err := syscall.Mkfifo(fifo(stateDir), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, nil, &fs.PathError{Op: "mkfifo", Path: fifo(stateDir), Err: err}
	}
	pipe, err := os.OpenFile(fifo(stateDir), os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if _, err := pipe.Read(make([]byte, 1)); err == nil {
			cancel(ErrAsked)
		}
	}()
	return ctx, func() { cancel(nil); pipe.Close() }, nil
}

// dial fails with ENXIO if nothing listens.
func dial(stateDir string) (*os.File, error) {
	return os.OpenFile(fifo(stateDir), os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

// Listening reports whether a run or a loop is going, and disturbs neither.
func Listening(stateDir string) bool {
	pipe, err := dial(stateDir)
	return err == nil && pipe.Close() == nil
}

// Ask tells every listener on stateDir to end, and returns when the last has.
func Ask(ctx context.Context, stateDir string) error {
	pipe, err := dial(stateDir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENXIO) {
		return ErrIdle
	}
	if err != nil {
		return err
	}
	defer pipe.Close()
	// Each listener takes one byte, and a write fails once none is left.
	for {
		if _, err := pipe.Write([]byte{0}); errors.Is(err, syscall.EPIPE) {
			return nil
		} else if err != nil {
			return err
		}
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
