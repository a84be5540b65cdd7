package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"porta/internal/hint"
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

	latest    *Run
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
	latest, err := h.Latest()
	if err != nil {
		return nil, err
	}
	r.latest = latest.lastOf(p.folders)
	for again := true; again; {
		if _, err := r.take(ctx, r.latest, time.Time{}); err != nil {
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
	left := append(append([]Conflict{}, p.withheld...), p.left...)
	return &Undo{Left: left, Redo: p.run.Undo != nil, latest: latest, recording: r, plans: p.plans}, nil
}

// Apply makes the undo, and returns it as a run that can be undone in turn. If it
// is cut short, [History.Resume] finishes it.
func (u *Undo) Apply(ctx context.Context) (*Run, error) {
	r := u.recording
	if err := r.begin(u.latest); err != nil {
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
		if !errors.Is(left.Why, snapshot.ErrNotEmpty) && !errors.Is(left.Why, snapshot.ErrHidden) {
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
