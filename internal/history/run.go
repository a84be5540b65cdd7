package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/snapshot"
)

// A Point is a moment of a run: one checkpoint for each of its folders.
type Point []snapshot.ID

// A Folder is something that a run can write.
type Folder struct {
	Root   snapshot.Path        `json:"root"`
	Hidden []snapshot.Exclusion `json:"hidden,omitempty"`
}

// Folders returns the outermost of writable, each with those of hidden that lie in it. All are absolute.
func Folders(writable, hidden []string) (folders []Folder) {
	for i, root := range writable {
		if slices.Index(writable, root) < i ||
			slices.ContainsFunc(writable, func(other string) bool { return other != root && paths.Within(other, root) }) {
			continue
		}
		var within []string
		for _, path := range hidden {
			if rest, ok := strings.CutPrefix(path, root+"/"); ok {
				within = append(within, rest)
			}
		}
		folders = append(folders, Folder{snapshot.Path(root), snapshot.Exclude(root, within)})
	}
	return folders
}

func (f Folder) abs(path string) string { return filepath.Join(string(f.Root), path) }

// A Setting is what is known of a run as it begins.
type Setting struct {
	ID        string        `json:"id"`
	Started   time.Time     `json:"started"`
	Workspace snapshot.Path `json:"workspace"`
	Folders   []Folder      `json:"folders"`
	// GitDir and CommonDir are those of the workspace's repository, if it has one.
	GitDir    snapshot.Path `json:"git_dir,omitempty"`
	CommonDir snapshot.Path `json:"common_dir,omitempty"`
	// Undo is set if this is no command's run, but the undoing of one, back to Target.
	Undo   *Scope `json:"undo,omitempty"`
	Target Point  `json:"target,omitempty"`
}

// A Run is what the checkpoints of one run, or of one undo, have to tell.
type Run struct {
	Setting
	Before Point
	Steps  []Step
	// After is how the command left things, and Final how porta did, once it had
	// set aside what was planted. They are nil until then.
	After, Final Point
	Ended        time.Time
	// Died is the last sign of life of a porta that was killed. After was then taken later.
	Died time.Time
	// StepsCut says that the later steps have no checkpoints, because the earlier took too much space.
	StepsCut bool

	name  string
	asked []string // the commands of the step under way
}

// A Step is the commands of one reply of the model, or a stretch of time in which something changed.
type Step struct {
	Commands []string
	Ended    time.Time
	After    Point // nil if it was not taken
}

// Last returns the newest point of the run.
func (r *Run) Last() Point {
	switch {
	case r.Final != nil:
		return r.Final
	case r.After != nil:
		return r.After
	}
	return r.upTo(len(r.Steps))
}

// upTo returns the newest point of the first n steps.
func (r *Run) upTo(n int) Point {
	for ; n > 0; n-- {
		if point := r.Steps[n-1].After; point != nil {
			return point
		}
	}
	return r.Before
}

// afterStep returns how step n left things. Step 0 is the time before the run.
func (r *Run) afterStep(n int) (Point, error) {
	switch {
	case n < 0 || n > len(r.Steps):
		return nil, hint.With(fmt.Errorf("run %s has no step %d: its last is %d", r.ID, n, len(r.Steps)),
			"`porta report %s` lists its steps", r.ID)
	case n > 0 && r.Steps[n-1].After == nil:
		return nil, hint.With(fmt.Errorf("step %d of run %s has no checkpoint: the steps before it took too much space", n, r.ID),
			"choose an earlier step")
	}
	return r.upTo(n), nil
}

// checkpoints returns all that the run needs of the store.
func (r *Run) checkpoints() []snapshot.ID {
	ids := slices.Concat(r.Before, r.After, r.Final, r.Target)
	for _, step := range r.Steps {
		ids = append(ids, step.After...)
	}
	return ids
}

// A line of a run's log is one event. The log is only ever appended to.
type line struct {
	Event   event     `json:"event"`
	Time    time.Time `json:"time"`
	Point   Point     `json:"point,omitempty"`
	Setting *Setting  `json:"setting,omitempty"`
	Asked   []string  `json:"asked,omitempty"`
	Died    time.Time `json:"died,omitzero"`
}

type event string

const (
	began    event = "began"
	asked    event = "asked"
	stepped  event = "stepped"
	stopped  event = "stopped"
	finished event = "finished"
)

func (r *Run) apply(l line) {
	switch l.Event {
	case began:
		r.Setting, r.Before = *l.Setting, l.Point
	case asked:
		r.asked = append(r.asked, l.Asked...)
	case stepped:
		r.Steps, r.asked = append(r.Steps, Step{r.asked, l.Time, l.Point}), nil
		r.StepsCut = r.StepsCut || l.Point == nil
	case stopped:
		r.After, r.Ended, r.Died = l.Point, l.Time, l.Died
	case finished:
		if r.Final = l.Point; r.Died.IsZero() && !l.Died.IsZero() { // It died between the two.
			r.After, r.Died = l.Point, l.Died
		}
	}
}

// read returns nil for a log that was cut short before its first line, and so before its run began.
func (l logs) read(name string) (*Run, error) {
	data, err := os.ReadFile(l.path(name))
	if err != nil {
		return nil, err
	}
	run := &Run{name: name}
	for text := range bytes.Lines(data) {
		var l line
		if json.Unmarshal(text, &l) == nil { // A crash or a full disk can tear a line, which then never happened.
			run.apply(l)
		}
	}
	if run.Before == nil {
		return nil, nil
	}
	return run, nil
}
