package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"porta/internal/hint"
)

// ErrBusy says that another porta has the workspace.
var ErrBusy = errors.New("a run is already going on")

// Lock takes the workspace for one run or undo, until Close or the death of this process. It does not wait.
func (w Workspace) Lock() (io.Closer, error) {
	if err := os.MkdirAll(w.Dir(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(w.Dir(), "lock"))
	switch taken, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !taken:
		return nil, hint.With(fmt.Errorf("%w in %s", ErrBusy, w.Root),
			"wait for it, end it with `porta stop`, or work in another git worktree")
	}
	return lock, nil
}
