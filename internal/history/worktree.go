package history

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/snapshot"
)

// sharing is what an undo knows of a repository that has other work trees. Their
// owners write to the same git folder while a run lasts, so of that folder an
// undo takes back only what is plainly the run's. A nil sharing covers nothing.
type sharing struct {
	*planner
	common, own  string
	siblings     []string        // their git folders
	mine, theirs map[string]bool // the branches that were checked out here, and elsewhere
}

func (p *planner) sharing(now Point) (*sharing, error) {
	s := &sharing{planner: p, common: string(p.run.CommonDir), own: string(p.run.GitDir), theirs: map[string]bool{}}
	if s.common == "" {
		return nil, nil
	}
	if s.own != s.common {
		s.siblings = append(s.siblings, s.common)
	}
	for _, gitDir := range (gitrepo.Repo{CommonDir: s.common}).Worktrees() {
		root := gitrepo.LinkedWorkTree(gitDir)
		if gitDir != s.own && root != "" && (s.own != s.common || !paths.Within(string(p.run.Workspace), root)) {
			s.siblings = append(s.siblings, gitDir)
		}
	}
	if len(s.siblings) == 0 {
		return nil, nil
	}
	var err error
	if s.mine, err = s.checkedOut(s.own, p.run.Before, p.run.Last()); err != nil {
		return nil, err
	}
	for _, gitDir := range s.siblings {
		branches, err := s.checkedOut(gitDir, p.run.Before, now)
		if err != nil {
			return nil, err
		}
		maps.Copy(s.theirs, branches)
	}
	maps.DeleteFunc(s.mine, func(ref string, _ bool) bool { return s.theirs[ref] })
	return s, nil
}

// checkedOut returns the branches that a work tree had checked out at two points, or between them.
func (s *sharing) checkedOut(gitDir string, from, to Point) (map[string]bool, error) {
	branches := map[string]bool{}
	var reflogs []snapshot.Entry
	for _, point := range []Point{from, to} {
		head, headErr := s.lookup(s.run, point, gitDir+"/HEAD")
		reflog, err := s.lookup(s.run, point, gitDir+"/logs/HEAD")
		if err := errors.Join(err, headErr); err != nil {
			return nil, err
		}
		if ref, ok := bytes.CutPrefix(bytes.TrimSpace(s.gitFile(head)), []byte("ref: ")); ok {
			branches[string(ref)] = true
		}
		reflogs = append(reflogs, reflog)
	}
	for _, move := range s.headMoves(reflogs[0], reflogs[1]) {
		for _, ref := range move.branches() {
			branches[ref] = true
		}
	}
	return branches, nil
}

// covers reports whether a place is left to the other work trees, or to planRefs.
func (s *sharing) covers(at place) bool {
	if s == nil || at.gitDir != s.common || !at.isInside() {
		return false
	}
	abs := s.common + "/" + at.name
	top, _, _ := strings.Cut(at.name, "/")
	switch {
	case s.own != s.common && paths.Within(s.own, abs):
		return false
	case top == "objects" || top == "lfs": // Those that were deleted come back, and none goes.
		return false
	case strings.HasPrefix(at.name, "logs/refs"):
		return !s.mine[strings.TrimPrefix(at.name, "logs/")]
	case s.own != s.common, top == "refs", top == "packed-refs", top == "reftable", top == "config", at.name == "worktrees":
		return true
	}
	return slices.ContainsFunc(s.siblings, func(gitDir string) bool { return paths.Within(gitDir, abs) })
}

// planRefs takes back this work tree's own branches, and brings back refs that
// were deleted. It goes by what each ref names, since any git may have packed it.
func (s *sharing) planRefs(now Point) error {
	if s == nil {
		return nil
	}
	var states []refs
	for _, point := range append([]Point{now, s.target}, s.known...) {
		state, err := s.readRefs(point)
		if err != nil {
			return err
		}
		states = append(states, state)
	}
	present, target, known := states[0], states[1], states[2:]
	all := maps.Clone(target)
	maps.Copy(all, present)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		abs, is, was := s.common+"/"+name, present[name], target[name]
		if is.value == was.value || s.theirs[name] || !s.isNamed(abs) ||
			!slices.ContainsFunc(known, func(r refs) bool { return r[name].value != was.value }) {
			continue
		}
		note := func(list *[]Conflict, why string) { *list = append(*list, Conflict{s.run.Relative(abs), why}) }
		switch {
		case !s.mine[name] && is.value != "":
			note(&s.left, "other work trees share it, and may have changed it")
			continue
		case was.value == "" && is.packed:
			note(&s.left, "it has been packed with other work trees' refs")
			continue
		case !slices.ContainsFunc(known, func(r refs) bool { return r[name].value == is.value }):
			if note(&s.conflicts, changedLater); s.OnConflict != Overwrite {
				continue
			}
		}
		if err := s.setRef(now, abs, is, was); err != nil {
			return err
		}
	}
	return nil
}

func (s *sharing) setRef(now Point, abs string, is, was ref) error {
	i, name := s.run.locate(abs)
	changes := []snapshot.Change{{Path: name, Old: is.loose, New: was.loose}}
	if was.value != "" {
		folder, err := s.lookup(s.run, now, s.common)
		if err != nil {
			return err
		}
		for dir := path.Dir(name); dir != snapshot.Top; dir = path.Dir(dir) {
			if e, err := s.Store.Lookup(now[i], dir); err != nil {
				return err
			} else if !e.Exists() {
				changes = slices.Insert(changes, 0, snapshot.Change{Path: dir, New: folder})
			}
		}
		if last := &changes[len(changes)-1]; !was.loose.Exists() {
			folder.Perm &= 0o666
			if last.New, err = s.Store.WithContent(folder, []byte(was.value+"\n")); err != nil {
				return err
			}
		}
	}
	s.plans[i].Changes = append(s.plans[i].Changes, changes...)
	return nil
}

// refs is the refs of a repository, by name.
type refs map[string]ref

type ref struct {
	value  string
	loose  snapshot.Entry
	packed bool
}

func (s *sharing) readRefs(point Point) (refs, error) {
	all := refs{}
	packed, err := s.lookup(s.run, point, s.common+"/packed-refs")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(s.gitFile(packed))) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(name, "refs/") && path.Clean(name) == name && len(name) < snapshot.MaxPathLength {
			all[name] = ref{value: value, packed: true}
		}
	}
	loose, err := s.lookup(s.run, point, s.common+"/refs")
	if err != nil {
		return nil, err
	}
	return all, s.readLoose(all, "refs", loose)
}

func (s *sharing) readLoose(all refs, name string, e snapshot.Entry) error {
	const longest = 4 << 10
	if e.Kind == snapshot.File && e.Size < longest && !strings.HasSuffix(name, ".lock") {
		all[name] = ref{string(bytes.TrimSpace(s.gitFile(e))), e, all[name].packed}
	}
	entries, err := s.Store.List(e)
	for _, e := range entries {
		if err == nil {
			err = s.readLoose(all, name+"/"+e.Name, e)
		}
	}
	return err
}
