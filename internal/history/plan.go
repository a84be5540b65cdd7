package history

import (
	"maps"
	"path/filepath"
	"slices"

	"porta/internal/snapshot"
)

// plan sets the plans that lead from now to the target, and what stands in their way.
func (p *planner) plan(now Point) error {
	p.plans, p.conflicts, p.left = nil, nil, nil
	if err := p.findLaterChanges(now); err != nil {
		return err
	}
	shared, err := p.sharing(now)
	if err != nil {
		return err
	}
	var kept pathSet // later changes that stay
	choose := func(abs string) bool {
		substantial, changed := p.changed[abs]
		return changed && (substantial || !p.later[abs]) && p.isNamed(abs) && !kept.covers(abs)
	}
	if err := p.planFolders(now, choose, shared); err != nil {
		return err
	}
	conflicts := p.findConflicts()
	if p.OnConflict == Keep && len(conflicts) > 0 {
		kept = p.keepers(conflicts)
		if err := p.planFolders(now, choose, shared); err != nil {
			return err
		}
	}
	for _, abs := range slices.Sorted(maps.Keys(conflicts)) {
		p.conflicts = append(p.conflicts, Conflict{p.run.Relative(abs), conflicts[abs]})
	}
	return shared.planRefs(now)
}

func (p *planner) isNamed(abs string) bool { return len(p.named) == 0 || p.named.covers(abs) }

func (p *planner) findLaterChanges(now Point) (err error) {
	for i, known := range p.known {
		differs := map[string]bool{}
		for c, err := range p.changes(p.run, known, now) {
			if err != nil {
				return err
			}
			if (i == 0 || p.later[c.Path]) && !p.isTrivial(p.run.placeOf(c.Path), c) {
				differs[c.Path] = true
			}
		}
		if p.later = differs; i == 0 {
			err = p.addChangesAfterDeath()
		}
	}
	return err
}

// addChangesAfterDeath finds the owner's work in the last checkpoint of a run
// whose porta was killed, which was taken only when porta next ran.
func (p *planner) addChangesAfterDeath() error {
	if p.run.Died.IsZero() || p.run.Undo != nil {
		return nil
	}
	dead := p.run.Died.Add(2 * heartbeat)
	for c, err := range p.changes(p.run, p.run.Before, p.run.After) {
		if err != nil {
			return err
		}
		place := p.run.placeOf(c.Path)
		if c.New.Kind != snapshot.Folder && c.New.Changed.After(dead) && !place.is("index") && !p.isTrivial(place, c) {
			p.later[c.Path] = true
		}
	}
	return nil
}

func (p *planner) planFolders(now Point, choose func(abs string) bool, shared *sharing) error {
	p.plans, p.left = nil, nil
	// A repository that does not go back whole, or that is in use elsewhere, may need any of its objects.
	keepsObjects := map[string]bool{string(p.run.CommonDir): shared != nil}
	for c, err := range p.changes(p.run, now, p.target) {
		if err != nil {
			return err
		}
		place := p.run.placeOf(c.Path)
		if place.isInside() && !choose(c.Path) && !place.is("config") && !p.isTrivial(place, c) {
			keepsObjects[place.gitDir] = true
		}
	}
	for i, folder := range p.folders {
		plan, err := p.Store.Plan(string(folder.Root), now[i], p.target[i], func(c snapshot.Change) bool {
			abs := folder.abs(c.Path)
			place := p.run.placeOf(abs)
			switch {
			case !choose(abs) || shared.covers(place):
				return false
			case place.isObject() && !c.New.Exists():
				return !keepsObjects[place.gitDir]
			case c.Old.Omitted == snapshot.Hidden && c.Op() == snapshot.Modified:
				p.left = append(p.left, Conflict{p.run.Relative(abs), "it is hidden now"})
				return false
			}
			return true
		})
		if err != nil {
			return err
		}
		p.plans = append(p.plans, plan)
	}
	return nil
}

// findConflicts returns the paths at which the plans destroy what no run made, or what no checkpoint holds.
func (p *planner) findConflicts() map[string]string {
	conflicts := map[string]string{}
	for i, plan := range p.plans {
		goingHome := map[uint64]bool{}
		for _, c := range plan.Changes {
			if c.New.Omitted != snapshot.Kept {
				goingHome[c.New.Inode] = true
			}
		}
		for _, c := range plan.Changes {
			switch abs := p.folders[i].abs(c.Path); {
			case c.Op() == snapshot.Touched || c.Old.Omitted == snapshot.Hidden:
			case c.Old.Kind == snapshot.File && c.Old.Omitted != snapshot.Kept && c.Old.Omitted != snapshot.Unwanted && !goingHome[c.Old.Inode]:
				conflicts[abs] = "it is " + c.Old.Omitted.String() + ", so it would be gone for good"
			case !p.later[abs]:
			case !c.Old.Exists():
				conflicts[abs] = "it was deleted after the run"
			default:
				conflicts[abs] = changedLater
			}
		}
	}
	return conflicts
}

const changedLater = "it changed after the run"

// keepers returns what has to stay so that the conflicts do: they, and any folder above one that a file would replace.
func (p *planner) keepers(conflicts map[string]string) pathSet {
	kept, above := pathSet{}, pathSet{}
	for abs := range conflicts {
		kept[abs] = true
		for dir := filepath.Dir(abs); !above[dir]; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	for i, plan := range p.plans {
		for _, c := range plan.Changes {
			if abs := p.folders[i].abs(c.Path); above[abs] && c.New.Exists() && c.New.Kind != snapshot.Folder {
				kept[abs] = true
			}
		}
	}
	return kept
}

// A pathSet is absolute paths, each with all that lies beneath it.
type pathSet map[string]bool

func (s pathSet) covers(abs string) bool {
	for len(s) > 0 && !s[abs] {
		parent := filepath.Dir(abs)
		if parent == abs {
			break
		}
		abs = parent
	}
	return s[abs]
}
