package run

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/workspace"
)

// A hold is the lock on a workspace, for one run or undo.
//
// A holder that leaves nothing unfinished says so in a mark, which the next takes away. The mark
// names the machine's boot, so it needs no flush: after a power cut it is void, whatever was written.
type hold struct {
	io.Closer
	// settled says that no run there was cut short. If it is false, only the database knows.
	settled    bool
	mark, boot string
}

func takeHold(w workspace.Workspace) (*hold, error) {
	lock, err := w.Lock()
	if err != nil {
		return nil, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, nothing is ever settled.
	h := &hold{Closer: lock, mark: filepath.Join(w.Dir(), "settled"), boot: string(boot)}
	marked, err := os.Readlink(h.mark)
	h.settled = err == nil && marked == h.boot
	if err := os.Remove(h.mark); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, lock.Close())
	}
	return h, nil
}

// settle leaves the mark. If that fails, the next run asks the database.
func (h *hold) settle() { _ = os.Symlink(h.boot, h.mark) }
