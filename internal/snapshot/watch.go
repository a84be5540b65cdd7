package snapshot

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minWatchedFolder is the fewest files for which watching a folder is much cheaper than a look at each.
	minWatchedFolder = 64
	// minWatchedFiles is the fewest in all that repay the time which the kernel takes to end a watch.
	minWatchedFiles = 10_000
	// maxWatchedFolders leaves most of the user's inotify watches to other programs.
	maxWatchedFolders = 1024
)

// A Watch spares the checkpoint after a run a look at each file of large folders, where it can prove
// that none was written. It is given to one checkpoint as [Options.Survey], started, and given to
// another as [Options.Watch].
//
// The kernel reports a write to the folder of the name that was used, so one through another hard
// link goes unreported. A folder with such links is therefore not watched, and a new link leaves a
// trace: the change time of the folder in which it was made. After any report or trace, every file is looked at.
type Watch struct {
	// Mount is the path beneath which folders are watched and traces count. It must be [Top]
	// or a mount point in the run, so that no hard link can be made from there to the rest.
	Mount string

	mu      sync.Mutex
	folders map[string]int // the number of files in each
	stop    func() (quiet bool)
	trace   atomic.Bool
}

// consider notes a folder that has just been recorded, if it is worth watching.
func (w *Watch) consider(folder string, entries []Entry) {
	if len(entries) < minWatchedFolder || !within(folder, w.Mount) ||
		slices.ContainsFunc(entries, func(e Entry) bool { return e.Kind != File || e.Omitted != Kept || e.linked }) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders == nil {
		w.folders = map[string]int{}
	}
	if len(w.folders) < maxWatchedFolders {
		w.folders[folder] = len(entries)
	}
}

// Start begins to watch the surveyed folders beneath root, if they hold enough files.
func (w *Watch) Start(root string) {
	files := 0
	for _, n := range w.folders {
		files += n
	}
	if files >= minWatchedFiles {
		w.stop = listen(root, w.folders)
	}
}

// Stop ends the watch, and reports whether it was on and nothing was reported.
func (w *Watch) Stop() (quiet bool) {
	quiet, w.stop = w.stop != nil && w.stop(), nil
	return quiet
}

// takeWatched is Take after a watch that was quiet.
func (s *Store) takeWatched(ctx context.Context, root string, opt Options) (ID, []Gap, error) {
	w := opt.Watch
	var skipped atomic.Bool
	opt.Frozen = func(folder string, _ time.Time) bool {
		if w.folders[folder] == 0 || w.trace.Load() {
			return false
		}
		skipped.Store(true)
		return true
	}
	id, gaps, err := s.take(ctx, root, opt)
	if err != nil || !skipped.Load() || !w.trace.Load() {
		return id, gaps, err
	}

	// The trace was found late, so go back to the watched folders, and to them alone.
	onTheWay := map[string]bool{}
	for folder := range w.folders {
		for ; !onTheWay[folder]; folder = path.Dir(folder) {
			onTheWay[folder] = true
		}
	}
	opt.Previous, opt.Frozen = id, func(folder string, _ time.Time) bool { return !onTheWay[folder] }
	id, _, err = s.take(ctx, root, opt)
	return id, gaps, err
}
