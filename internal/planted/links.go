package planted

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"porta/internal/snapshot"
)

// formerTargets guards what a symlink led to before the run, even if the run has
// removed that link: the owner's next checkout would bring it back.
func (s *scan) formerTargets() {
	was := newScan(s.ctx, s.job)
	was.before, was.now = s.before, recorded{s.before, s.disk}
	var walk func(dir string, e snapshot.Entry)
	walk = func(dir string, e snapshot.Entry) {
		entries, err := s.before.store.List(e) // The past's own listings would all stay in memory.
		s.before.fail(err)
		for _, e := range entries {
			if triggers(e.Name) != nil {
				was.trigger(dir + "/" + e.Name)
			}
			if e.Kind == snapshot.Folder && e.Name != ".git" && !holdsPackages(e.Name) && !sealed(e) {
				walk(dir+"/"+e.Name, e)
			}
		}
	}
	for _, folder := range s.job.Folders {
		walk(folder.Root, s.before.entry(folder.Root))
	}
	for _, v := range slices.SortedFunc(maps.Keys(was.seen), func(a, b visit) int { return cmp.Compare(a.path, b.path) }) {
		switch folder := s.job.folderOf(v.path); {
		case folder == nil || isGuarded(strings.TrimPrefix(v.path, folder.Root)): // Out of reach, or found by its own name.
		case v.as == "tree":
			s.tree(v.path)
		default:
			s.file(v.path)
		}
	}
}

// revives reports whether the run has checked out a symlink of the owner's that leads to
// something which the owner has not committed. An earlier run was free to write that.
func (s *scan) revives(path string, now, old node) bool {
	return now.isLink() && !now.same(old) && !s.hidden(path) && !s.allCommitted(path, map[string]bool{})
}

// allCommitted reports whether all that path leads to is either committed by the owner or out of the run's reach.
func (s *scan) allCommitted(path string, seen map[string]bool) bool {
	if path = s.follow(path); seen[path] || !s.reachable(path) {
		return true
	}
	seen[path] = true
	if n := s.next.read(path); !n.isDir() {
		return !n.exists() || s.committed(path, n)
	}
	for name := range s.next.list(path) {
		if !s.allCommitted(path+"/"+name, seen) {
			return false
		}
	}
	return true
}
