package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/snapshot"
)

// A Scope says what to take back.
type Scope struct {
	Run string `json:"run"`
	// Step is the last step to keep. With none kept, the run is undone.
	Step int `json:"step,omitempty"`
	// Paths, which are absolute, narrow it to what lies at or beneath them.
	Paths []snapshot.Path `json:"paths,omitempty"`
}

// OnConflict says what becomes of a path that was changed again after the run.
type OnConflict int

// The choices.
const (
	Refuse    OnConflict = iota // Nothing at all is undone.
	Overwrite                   // The later change is lost, until the undo is undone.
	Keep                        // The later change stays, and the rest is undone.
)

// UndoOptions describe an undo.
type UndoOptions struct {
	Scope
	ID         string // of the undo itself
	OnConflict OnConflict
	// Vet names what must not come back as a step had it. See planted.Find.
	Vet      func(ctx context.Context, store *snapshot.Store, root string, before, step snapshot.ID) (map[string][]byte, error)
	Progress *snapshot.Progress
}

// A Conflict is a path that an undo cannot restore without destroying something. It is relative to the workspace.
type Conflict struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// A ConflictError says that nothing was undone, and why.
type ConflictError struct {
	Conflicts []Conflict `json:"conflicts"`
}

func (e *ConflictError) Error() string {
	return "nothing was undone, because that would overwrite later changes"
}

// An Undo is an undo that has been worked out and not yet made.
type Undo struct {
	// Left is what it leaves as it is, though the run changed it.
	Left []Conflict
	// Redo says that what it takes back is an undo.
	Redo bool

	recording *Recording
	plans     []snapshot.Plan
}

// Empty reports whether everything is as it should be already.
func (u *Undo) Empty() bool {
	return !slices.ContainsFunc(u.plans, func(p snapshot.Plan) bool { return len(p.Changes) > 0 })
}

// PlanUndo works out how to take back what a finished run changed, and only that.
func (h *History) PlanUndo(ctx context.Context, o UndoOptions) (*Undo, error) {
	p, err := h.newPlanner(ctx, o)
	if err != nil {
		return nil, err
	}
	setting := p.run.Setting
	setting.ID, setting.Started, setting.Folders = o.ID, time.Now(), p.folders
	setting.Undo, setting.Target = &o.Scope, p.target
	// Only what the undo may change is read, so a secret made since stays out of the store.
	wanted := map[string]bool{}
	r := &Recording{history: h, progress: o.Progress, run: &Run{Setting: setting}, want: func(i int, path string) bool {
		abs := p.folders[i].abs(path)
		return p.changed[abs] || wanted[abs] || p.run.placeOf(abs).isInside()
	}}
	if r.latest, err = h.latestOf(p.folders); err != nil {
		return nil, err
	}
	for again := true; again; {
		if _, err := r.take(ctx, r.latest); err != nil {
			return nil, err
		}
		if err := p.plan(r.latest); err != nil {
			return nil, err
		}
		again = false
		for i, plan := range p.plans {
			for _, c := range plan.Changes {
				if abs := p.folders[i].abs(c.Path); c.Old.Omitted == snapshot.Unwanted && !wanted[abs] { // It is in the way.
					wanted[abs], again = true, true
				}
			}
		}
	}
	if len(p.conflicts) > 0 && o.OnConflict == Refuse {
		return nil, hint.With(&ConflictError{p.conflicts},
			"add --keep to leave these and undo the rest, or --force to overwrite them")
	}
	if o.OnConflict == Keep {
		p.left = append(p.left, p.conflicts...)
	}
	return &Undo{Left: append(append([]Conflict{}, p.withheld...), p.left...), Redo: p.run.Undo != nil, recording: r, plans: p.plans}, nil
}

// Apply makes the undo, and returns it as a run that can be undone in turn. If it
// is cut short, [History.Resume] finishes it.
func (u *Undo) Apply(ctx context.Context) (*Run, error) {
	r := u.recording
	if err := r.begin(); err != nil {
		return nil, err
	}
	defer r.Close()
	if err := r.sync(); err != nil {
		return nil, err
	}
	leftovers, err := r.history.Store.Restore(u.plans...)
	if err != nil {
		return nil, err
	}
	var failed error
	for _, left := range leftovers {
		path := r.run.Relative(Folder{Root: snapshot.Path(left.Root)}.abs(left.Path))
		u.Left = append(u.Left, Conflict{path, left.Why.Error()})
		if !errors.Is(left.Why, snapshot.ErrNotEmpty) {
			failed = hint.With(errors.New("not everything could be restored"), "mend the cause, then run `porta undo %s` again", r.run.Undo.Run)
		}
	}
	if err := r.Stop(ctx); err != nil {
		return nil, err
	}
	if err := r.Finish(ctx, false); err != nil {
		return nil, err
	}
	return r.Run(), failed
}

// A planner compares three states: how the run left things, how they are to be, and how they are now.
type planner struct {
	*History
	UndoOptions
	run     *Run
	folders []Folder
	target  Point
	// known is the run's last point, and each that an undo has gone back to since.
	// What is as one of them had it is not the owner's work.
	known   []Point
	changed map[string]bool // where the target differs from any of known; false if only in its time

	withheld []Conflict

	later     map[string]bool // where the present differs from all of known
	plans     []snapshot.Plan
	conflicts []Conflict
	left      []Conflict
}

func (h *History) newPlanner(ctx context.Context, o UndoOptions) (*planner, error) {
	run, err := h.Find(o.Run)
	if err != nil {
		return nil, err
	}
	p := &planner{History: h, UndoOptions: o, run: run, folders: slices.Clone(run.Folders), known: []Point{run.Last()}}
	if p.target, err = run.AfterStep(o.Step); err != nil {
		return nil, err
	}
	if err := errors.Join(p.checkPaths(), p.readLaterRuns(), p.vet(ctx)); err != nil {
		return nil, err
	}
	p.changed = map[string]bool{}
	for _, known := range p.known {
		for c, err := range h.changes(run, known, p.target) {
			if err != nil {
				return nil, err
			}
			p.changed[c.Path] = p.changed[c.Path] || c.Op() != snapshot.Touched
			if c.Old.Omitted == snapshot.Hidden { // It moved, and may have been replaced since.
				p.hide(c.Path, c.Old.Inode)
			}
		}
	}
	return p, nil
}

func (p *planner) checkPaths() error {
	for _, path := range p.Paths {
		found := false
		for _, point := range []Point{p.target, p.run.Last(), p.run.Before} {
			e, err := p.lookup(p.run, point, string(path))
			if err != nil {
				return err
			}
			found = found || e.Exists()
		}
		if !found {
			return hint.With(fmt.Errorf("the checkpoints of run %s have nothing at %s", p.run.ID, p.run.Relative(string(path))),
				"`porta diff --stat %s` lists what it changed", p.run.ID)
		}
	}
	return nil
}

func (p *planner) readLaterRuns() error {
	for later, err := range p.Runs() {
		if err != nil || later.ID == p.run.ID {
			return err
		}
		for _, folder := range later.Folders {
			for _, hidden := range folder.Hidden {
				p.hide(folder.abs(string(hidden.Path)), hidden.Inode)
			}
		}
		if later.Undo != nil && later.Undo.Run == p.run.ID &&
			!slices.ContainsFunc(p.known, func(known Point) bool { return slices.Equal(known, later.Target) }) {
			p.known = append(p.known, later.Target)
		}
	}
	return nil
}

// vet takes out of the target what was planted and live at that step.
func (p *planner) vet(ctx context.Context) error {
	if p.Step == 0 {
		return nil
	}
	p.target = slices.Clone(p.target)
	for i, folder := range p.folders {
		planted, err := p.Vet(ctx, p.Store, string(folder.Root), p.run.Before[i], p.target[i])
		if err != nil {
			return err
		}
		instead := map[string]snapshot.Entry{}
		for _, path := range slices.Sorted(maps.Keys(planted)) {
			if instead[path], err = p.harmless(i, path, planted[path]); err != nil {
				return err
			}
			p.withheld = append(p.withheld, Conflict{p.run.Relative(folder.abs(path)), "what that step had there would run outside the walls"})
		}
		if p.target[i], err = p.Store.Amend(p.target[i], instead); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) harmless(folder int, path string, content []byte) (snapshot.Entry, error) {
	if content == nil {
		return p.Store.Lookup(p.run.Before[folder], path)
	}
	e, err := p.Store.Lookup(p.target[folder], path)
	if err != nil {
		return e, err
	}
	return p.Store.WithContent(e, content)
}

func (p *planner) hide(abs string, inode uint64) {
	if i, path := p.run.locate(abs); i >= 0 {
		if x := (snapshot.Exclusion{Path: snapshot.Path(path), Inode: inode}); !slices.Contains(p.folders[i].Hidden, x) {
			p.folders[i].Hidden = append(slices.Clip(p.folders[i].Hidden), x)
		}
	}
}

// locate returns the folder that holds an absolute path, or -1, and the path within it.
func (r *Run) locate(abs string) (folder int, path string) {
	for i, f := range r.Folders {
		if root := string(f.Root); abs == root {
			return i, snapshot.Top
		} else if paths.Within(root, abs) {
			return i, abs[len(root)+1:]
		}
	}
	return -1, ""
}

func (h *History) lookup(run *Run, point Point, abs string) (snapshot.Entry, error) {
	i, path := run.locate(abs)
	if i < 0 {
		return snapshot.Entry{}, nil
	}
	return h.Store.Lookup(point[i], path)
}
