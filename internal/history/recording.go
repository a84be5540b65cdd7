package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"porta/internal/durable"
	"porta/internal/snapshot"
)

// heartbeat is how often a recording shows that it is alive, by touching its log.
const heartbeat = 200 * time.Millisecond

// A Recording is a run whose checkpoints are being taken. Its methods are safe for concurrent use.
//
// Its log is made durable at the first heartbeat and whenever something has
// changed, so a short run that changes nothing never waits for the disk.
type Recording struct {
	// Gaps is what the checkpoint before the run could not keep, with absolute paths.
	Gaps []snapshot.Gap
	// Detached is the files that were hard links to others outside their folder, and are now copies.
	Detached []string

	history  *History
	progress *snapshot.Progress
	want     func(folder int, path string) bool // nil for every file
	detach   bool
	log      *os.File
	listed   func() error // makes the log's name durable, once
	quit     func()       // stops the heartbeat
	ceiling  int64        // the size of the store past which steps get no checkpoint
	died     time.Time

	mu     sync.Mutex
	run    *Run
	latest Point     // newer than the run's last point, if nothing of note changed since
	taken  time.Time // when the taking of latest began
}

// Begin takes the checkpoints before a run. Progress, if not nil, counts the work of every checkpoint.
func (h *History) Begin(ctx context.Context, setting Setting, progress *snapshot.Progress) (*Recording, error) {
	r := &Recording{history: h, progress: progress, run: &Run{Setting: setting}}
	latest, err := h.Latest()
	if err != nil {
		return nil, err
	}
	r.detach = true
	r.Gaps, err = r.take(ctx, latest.lastOf(setting.Folders), time.Time{})
	if r.detach = false; err == nil && len(r.Detached) > 0 {
		_, err = r.take(ctx, r.latest, time.Time{})
	}
	if err != nil {
		return nil, err
	}
	if err := r.begin(latest); err != nil {
		return nil, err
	}
	return r, nil
}

// lastOf returns the run's newest checkpoints of folders, to spare reading them again. A nil run has none.
func (r *Run) lastOf(folders []Folder) Point {
	point := make(Point, len(folders))
	if r != nil {
		for i, folder := range folders {
			if j := slices.IndexFunc(r.Folders, func(f Folder) bool { return f.Root == folder.Root }); j >= 0 {
				point[i] = r.Last()[j]
			}
		}
	}
	return point
}

// begin starts the log, under a name that sorts after the latest run's.
func (r *Recording) begin(latest *Run) error {
	if err := os.MkdirAll(string(r.history.logs), 0o700); err != nil {
		return err
	}
	if r.run.name = logName(r.run.ID, r.run.Started); latest != nil && r.run.name < latest.name { // The clock was set back.
		var newest int64
		_, _ = fmt.Sscanf(latest.name, "%d", &newest) // It is as logName wrote it.
		r.run.name = logName(r.run.ID, time.Unix(0, newest+1))
	}
	if err := r.openLog(os.O_CREATE | os.O_EXCL); err != nil {
		return err
	}
	r.ceiling = r.history.Store.Size() + stepsBudget
	if err := r.note(line{Event: began, Point: r.latest, Setting: &r.run.Setting}); err != nil {
		return errors.Join(err, r.Close(), os.Remove(r.log.Name()))
	}
	r.beat()
	return nil
}

func (r *Recording) openLog(flags int) (err error) {
	r.log, err = os.OpenFile(r.history.logs.path(r.run.name), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	r.listed = sync.OnceValue(func() error { return durable.SyncDir(string(r.history.logs)) })
	r.quit = func() {}
	return err
}

// beat keeps the log's modification time current. If porta is killed, that tells
// what the run changed from what its owner changed afterwards.
func (r *Recording) beat() {
	ctx, quit := context.WithCancel(context.Background())
	r.quit = quit
	go func() {
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for first := true; ; first = false {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			// A beat that is missed only makes a later undo more careful, and
			// a disk that cannot sync fails the next checkpoint.
			_ = os.Chtimes(r.log.Name(), time.Time{}, time.Now())
			if first {
				go func() { _ = r.sync() }()
			}
		}
	}()
}

func (r *Recording) sync() error { return errors.Join(r.log.Sync(), r.listed()) }

// Resume returns the recording of the latest run if that has the given id and is
// unfinished, and otherwise nil. An undo is first carried to its end.
func (h *History) Resume(id string) (*Recording, error) {
	run, err := h.Latest()
	if err != nil {
		return nil, err
	}
	// What cannot be restored stays as it is, and shows in the undo's own diff.
	if _, err := h.Store.Finish(); err != nil || run == nil || run.ID != id || run.Final != nil {
		return nil, err
	}
	r := &Recording{history: h, run: run, latest: run.Last()}
	info, err := os.Stat(h.logs.path(run.name))
	if err != nil {
		return nil, err
	}
	r.died = info.ModTime()
	if err := r.openLog(0); err != nil {
		return nil, err
	}
	return r, nil
}

// Run returns the run as recorded so far.
func (r *Recording) Run() *Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := *r.run
	return &run
}

// take sets r.latest to the folders as they are now. Git never rewrites a loose object, so a
// folder of them whose names are older than trustBefore is taken to hold what previous says. Only
// damage can be missed that way, and the checkpoints before and after a run trust nothing.
func (r *Recording) take(ctx context.Context, previous Point, trustBefore time.Time) (gaps []snapshot.Gap, err error) {
	point, now := make(Point, len(previous)), time.Now()
	for i, folder := range r.run.Folders {
		options := snapshot.Options{Previous: previous[i], Exclude: folder.Hidden, Progress: r.progress}
		options.Frozen = func(path string, changed time.Time) bool {
			return changed.Before(trustBefore) && strings.Contains(path, "objects/") && r.run.placeOf(folder.abs(path)).holdsLooseObjects()
		}
		if r.want != nil {
			options.Want = func(path string) bool { return r.want(i, path) }
		}
		if r.detach {
			options.Detached = func(path string) { r.Detached = append(r.Detached, folder.abs(path)) }
		}
		var missed []snapshot.Gap
		if point[i], missed, err = r.history.Store.Take(ctx, string(folder.Root), options); err != nil {
			return nil, err
		}
		for _, gap := range missed {
			gap.Path = folder.abs(gap.Path)
			gaps = append(gaps, gap)
		}
	}
	r.latest, r.taken = point, now
	return gaps, nil
}

func (r *Recording) note(l line) error {
	l.Time = time.Now()
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	// The line feed comes first, so that a torn line cannot spoil the next.
	if _, err := r.log.Write(append([]byte{'\n'}, text...)); err != nil {
		return snapshot.ExplainFull(err)
	}
	changed := l.Point != nil && l.Event != began && !slices.Equal(l.Point, r.run.Last())
	if r.run.apply(l); changed {
		return r.sync()
	}
	return nil
}

// These bound a step's line in the log, whatever the model says.
const (
	maxCommands      = 64
	maxCommandLength = 4 << 10
)

// Asked notes the commands of the step that is about to begin.
func (r *Recording) Asked(commands []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	commands = slices.Clone(commands[:min(len(commands), maxCommands-len(r.run.asked))])
	for i, command := range commands {
		if len(command) > maxCommandLength {
			commands[i] = command[:maxCommandLength] + "…"
		}
	}
	if len(commands) == 0 {
		return nil
	}
	return r.note(line{Event: asked, Asked: commands})
}

// Step returns once there is a checkpoint that is no older than since. It ends a
// step if commands were asked for or something has changed.
func (r *Recording) Step(ctx context.Context, since time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.run.After != nil || r.taken.After(since):
		return nil
	case r.history.Store.Size() > r.ceiling:
		if r.run.asked == nil && r.run.StepsCut {
			return nil
		}
		return r.note(line{Event: stepped})
	}
	if _, err := r.take(ctx, r.latest, r.run.Started); err != nil {
		return err
	}
	return r.endStep()
}

func (r *Recording) endStep() error {
	if r.run.asked == nil {
		if changed, err := r.history.differ(r.run, r.run.Last(), r.latest); err != nil || !changed {
			return err
		}
	}
	return r.note(line{Event: stepped, Point: r.latest})
}

// Stop takes the checkpoints after a run, once none of its processes is left.
func (r *Recording) Stop(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quit()
	if r.run.After != nil {
		return nil
	}
	// Whatever the run changed is read afresh: a write through a memory map that
	// was open at the last step need not have moved the file's change time again.
	if _, err := r.take(ctx, r.run.Before, time.Time{}); err != nil {
		return err
	}
	if r.run.Undo == nil {
		if err := r.endStep(); err != nil {
			return err
		}
	}
	return r.note(line{Event: stopped, Point: r.latest, Died: r.died})
}

// Finish ends a recording that has stopped. If porta has tidied the folders since,
// they are recorded once more, so that this is not taken for the owner's work.
func (r *Recording) Finish(ctx context.Context, tidied bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tidied {
		if _, err := r.take(ctx, r.run.After, r.run.Started); err != nil {
			return err
		}
	}
	return r.note(line{Event: finished, Point: r.latest, Died: r.died})
}

// Close releases the recording. One that is not finished is left for [History.Resume].
func (r *Recording) Close() error {
	r.quit()
	return r.log.Close()
}
