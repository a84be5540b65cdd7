package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"porta/internal/hint"
	"porta/internal/snapshot"
)

// A planner compares three states: how the run left things, how they are to be, and how they are now.
type planner struct {
	*History
	UndoOptions
	run     *Run
	folders []Folder
	named   pathSet
	target  Point
	// known is the run's last point, and each that an undo has gone back to since.
	// What is as one of them had it is not the owner's work.
	known   []Point
	changed map[string]bool // where the target differs from any of known; false if only trivially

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
	if p.target, err = run.afterStep(o.Step); err != nil {
		return nil, err
	}
	if err := errors.Join(p.readPaths(), p.readLaterRuns(), p.vet(ctx)); err != nil {
		return nil, err
	}
	p.changed = map[string]bool{}
	for _, known := range p.known {
		for c, err := range h.changes(run, known, p.target) {
			if err != nil {
				return nil, err
			}
			p.changed[c.Path] = p.changed[c.Path] || !h.isTrivial(run.placeOf(c.Path), c)
			if c.Old.Omitted == snapshot.Hidden { // It moved, and may have been replaced since.
				p.hide(c.Path, c.Old.Inode)
			}
		}
	}
	return p, nil
}

func (p *planner) readPaths() error {
	p.named = pathSet{}
	for _, path := range p.Paths {
		p.named[string(path)] = true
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
			if abs := folder.abs(path); p.isNamed(abs) {
				p.withheld = append(p.withheld, Conflict{p.run.Relative(abs), "what that step had there would run outside the walls"})
			}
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
