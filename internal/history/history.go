// Package history keeps the checkpoints of a workspace's runs, says what each
// run changed, and takes it back.
//
// Anyone may read a history at any time. Whoever records or undoes a run holds the workspace's lock.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/hint"
	"porta/internal/snapshot"
)

// A History is the checkpoints of one workspace.
type History struct {
	Store *snapshot.Store
	logs  logs
}

// StoreDir returns the folder of a workspace's checkpoints.
func StoreDir(workspaceDir string) string { return filepath.Join(workspaceDir, "checkpoints") }

func logsIn(workspaceDir string) logs { return logs(filepath.Join(StoreDir(workspaceDir), "runs")) }

// Open opens the history in a workspace's state folder.
func Open(workspaceDir string) (*History, error) {
	store, err := snapshot.Open(StoreDir(workspaceDir))
	if err != nil {
		return nil, err
	}
	return &History{store, logsIn(workspaceDir)}, nil
}

// Close releases the history.
func (h *History) Close() error { return h.Store.Close() }

// Runs yields the recorded runs and undos, newest first.
func (h *History) Runs() iter.Seq2[*Run, error] { return h.logs.all() }

// Latest returns the newest run or undo, or nil.
func (h *History) Latest() (*Run, error) {
	for run, err := range h.Runs() {
		return run, err
	}
	return nil, nil
}

// ErrNoCheckpoints says that a run never started, or that its checkpoints were pruned.
var ErrNoCheckpoints = errors.New("has no checkpoints")

// Find returns the run or undo with an id.
func (h *History) Find(id string) (*Run, error) {
	names, err := h.logs.names()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(name string) bool { return idOf(name) == id }); i >= 0 {
		if run, err := h.logs.read(names[i]); run != nil || err != nil {
			return run, err
		}
	}
	return nil, hint.With(fmt.Errorf("run %s %w", id, ErrNoCheckpoints), "it never started, or they have been pruned")
}

// logs is a folder with a log for each run, named so that they sort by age.
type logs string

func (l logs) path(name string) string { return filepath.Join(string(l), name) }

func logName(id string, started time.Time) string {
	return fmt.Sprintf("%020d-%s", started.UnixNano(), id)
}

func idOf(name string) string {
	_, id, _ := strings.Cut(name, "-")
	return id
}

// names returns the newest first.
func (l logs) names() ([]string, error) {
	dir, err := os.Open(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(b, a) })
	return names, err
}

func (l logs) all() iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		names, err := l.names()
		for _, name := range names {
			var run *Run
			if run, err = l.read(name); err != nil {
				break
			}
			if run != nil && !yield(run, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
