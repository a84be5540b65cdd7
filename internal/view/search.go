package view

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/paths"
)

// maxHidden keeps a run's mounts well below the kernel's limit.
const maxHidden = 10_000

// A file is what the system says of a path, without following a symlink.
type file struct {
	id    identity
	kind  fs.FileMode
	links uint32
}

// search finds what must be hidden among the things that a run is shown.
type search struct {
	*host
	memory     *memory
	folders    []Folder
	roots      map[string]int // path to depth
	hide, show []pattern

	byPath  map[rawPath][]secret
	byID    map[identity][]secret
	indexes map[string]gitrepo.Paths
	hidden  map[string]Reason
	gitDirs map[string]bool
	masked  []secret        // the hidden files that are remembered
	spared  map[string]bool // files named like secrets that were tracked when the run began
	moved   map[string]bool // the names of hidden files that the run has moved
	again   bool            // a new secret has other hard links
}

func newSearch(h *host, memory *memory, folders []Folder, tools []root) (s *search, err error) {
	s = &search{host: h, memory: memory, folders: folders, roots: map[string]int{}, spared: map[string]bool{}}
	if s.hide, err = h.patterns("hide", h.Hide); err != nil {
		return nil, err
	}
	for i, p := range s.hide {
		s.hide[i] = p.atAnyDepth(h.workspace)
	}
	if s.show, err = h.patterns("show", h.Show); err != nil {
		return nil, err
	}
	for _, r := range tools {
		s.roots[r.path] = r.depth
	}
	for _, f := range folders {
		if file, err := identify(f.Real); err != nil || file.kind.IsDir() {
			s.roots[f.Real] = whole
		}
	}
	memory.forgetUnnamed(h.workspace, h.Hide)
	return s, nil
}

// run returns what must be hidden, and remembers it.
func (s *search) run() ([]Hidden, error) {
	s.byPath, s.byID, s.indexes = map[rawPath][]secret{}, map[identity][]secret{}, map[string]gitrepo.Paths{}
	for _, known := range s.memory.Secrets {
		s.index(known)
	}
	named, err := s.namedLeads()
	if err != nil {
		return nil, err
	}
	for s.again = true; s.again; {
		s.again, s.hidden, s.gitDirs, s.masked = false, map[string]Reason{}, map[string]bool{}, nil
		for _, l := range append(s.walk(), named...) {
			if err := s.judge(l); err != nil {
				return nil, err
			}
		}
	}

	maps.DeleteFunc(s.gitDirs, func(dir string, _ bool) bool { return s.inHiddenFolder(dir + "/config") })
	var hidden []Hidden
	for _, path := range slices.Sorted(maps.Keys(s.hidden)) {
		if !s.inHiddenFolder(path) {
			hidden = append(hidden, Hidden{path, s.hidden[path]})
		}
	}
	if len(hidden) > maxHidden {
		return nil, hint.With(fmt.Errorf("%d files would have to be hidden, such as %s; the limit is %d",
			len(hidden), hidden[len(hidden)/2].Path, maxHidden), "name their folder in [sandbox] hide or show")
	}
	return hidden, s.memory.save()
}

// settle searches again if a hidden file is no longer where it was. The owner's
// editor may yet replace it there, and then only its path would be known.
func (s *search) settle() error {
	s.moved = map[string]bool{}
	for _, known := range s.masked {
		if !known.inPlace() {
			s.moved[known.name()] = true
		}
	}
	if len(s.moved) == 0 {
		return nil
	}
	clear(s.said)
	_, err := s.run()
	return err
}

// namedLeads returns the leads that no walk may meet: entries of `hide` outside
// the folders or behind a symlink, and sockets deep in toolchains or the system.
func (s *search) namedLeads() ([]lead, error) {
	var leads []lead
	for _, p := range s.hide {
		t := s.trace(p.text)
		if t.err == nil && (s.inFolders(t.real) || !s.memory.wasWritable(p.text)) {
			leads = append(leads, lead{path: t.real, hide: p.text})
		}
	}
	for _, f := range s.folders {
		if _, isRoot := s.roots[f.Real]; !isRoot {
			leads = append(leads, lead{path: f.Real})
		}
	}
	sockets, err := boundSockets()
	if err != nil {
		return nil, err
	}
	roots := slices.Collect(maps.Keys(s.roots))
	slices.Sort(sockets)
	for _, path := range slices.Compact(sockets) {
		if path = s.trace(path).real; inSystem(path) || beneath(roots, path) && !s.inFolders(path) {
			leads = append(leads, lead{path: path})
		}
	}
	return leads, nil
}

func (s *search) judge(l lead) error {
	if l.unreadable {
		if slices.ContainsFunc(s.folders, func(f Folder) bool { return f.Real == l.path }) {
			return hint.With(fmt.Errorf("cannot search %s for secrets", l.path), "make it readable: chmod u+rx")
		}
		s.hidden[l.path] = Unreadable
		return nil
	}
	if l.gitConfig && s.writable(l.path) {
		s.gitDirs[filepath.Dir(l.path)] = true // The run is given a copy of this one, less its tokens.
	} else if l.gitConfig {
		l.suspicion = ifCredential
	}
	f, err := identify(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && !s.inFolders(l.path):
		return nil
	case err != nil:
		return err
	case f.kind == fs.ModeSymlink:
		return s.judgeTarget(l)
	case f.kind == fs.ModeSocket, f.kind == fs.ModeNamedPipe:
		// What an earlier run left behind must stay removable, or its server would not start again.
		if !s.writable(l.path) || f.kind == fs.ModeSocket && !abandoned(l.path) {
			s.hidden[l.path] = Socket
		}
		return nil
	}

	grounds := slices.DeleteFunc(slices.Concat(s.byID[f.id], s.byPath[rawPath(l.path)]), func(known secret) bool {
		return s.released(known, l.path)
	})
	fresh := secret{Origin: rawPath(l.path), Workspace: rawPath(s.workspace), Show: strings.Join(s.Show, "\n")}
	if f.kind.IsRegular() && !s.shown(l.path) && l.suspicion.confirmed(l.path) && !s.tracked(l.path) {
		if !slices.ContainsFunc(grounds, func(known secret) bool { return known.Hide == "" }) {
			grounds = append(grounds, fresh)
		}
	}
	if fresh.Hide = l.hide; l.hide != "" {
		if !slices.ContainsFunc(grounds, func(known secret) bool { return known.Hide == l.hide }) {
			grounds = append(grounds, fresh)
		}
	}
	for _, known := range grounds {
		known.Path, known.ID = rawPath(l.path), f.id
		s.conceal(known, f)
	}
	return nil
}

// judgeTarget judges what a symlink leads to by the symlink's name.
func (s *search) judgeTarget(l lead) error {
	t := s.trace(l.path)
	holdsFolder := slices.ContainsFunc(s.folders, func(f Folder) bool { return paths.Within(t.real, f.Real) })
	if t.err != nil || !s.inFolders(t.real) || holdsFolder || paths.Within(string(s.state), t.real) {
		return nil //nolint:nilerr // A symlink that leads nowhere shows nothing.
	}
	if s.shown(l.path) || isTemplate(filepath.Base(t.real)) {
		l.suspicion = harmless
	}
	l.path = t.real
	return s.judge(l)
}

func (s *search) conceal(known secret, f file) {
	if known.Hide != "" {
		s.hidden[string(known.Path)] = Configured
	} else if s.hidden[string(known.Path)] == "" {
		s.hidden[string(known.Path)] = Secret
	}
	s.masked = append(s.masked, known)
	if !slices.Contains(s.byPath[known.Path], known) {
		s.again = s.again || f.kind.IsRegular() && f.links > 1 && len(s.byID[f.id]) == 0
		s.memory.noteSecret(known)
		s.index(known)
	}
}

func (s *search) index(known secret) {
	s.byPath[known.Path] = append(s.byPath[known.Path], known)
	s.byID[known.ID] = append(s.byID[known.ID], known)
}

// shown reports whether the owner has handed path over by name.
func (s *search) shown(path string) bool {
	return slices.ContainsFunc(s.show, func(p pattern) bool { return p.covers(path) }) ||
		slices.ContainsFunc(s.folders, func(f Folder) bool { return f.Real == path })
}

// released reports whether a remembered secret, now at path, is one no longer.
// A run can move a file to a place that `show` names, so the entry must also name
// where the file was first hidden, or have been written since.
func (s *search) released(known secret, path string) bool {
	if known.Hide != "" {
		return false
	}
	if !s.shown(path) {
		return s.committed(path)
	}
	return s.shown(string(known.Origin)) || string(known.Workspace) == s.workspace &&
		slices.ContainsFunc(s.show, func(p pattern) bool {
			return p.covers(path) && !slices.Contains(strings.Split(known.Show, "\n"), p.text)
		})
}

// committed reports whether the owner has put the file at path in git, as it is
// now. A run can add its name, but only with the empty content that it sees.
func (s *search) committed(path string) bool {
	repo, found := gitrepo.Find(filepath.Dir(path))
	content, err := gitrepo.ReadFile(path, maxInspected)
	return found && err == nil && len(content) > 0 && repo.Staged(content) && s.tracked(path)
}

// tracked reports whether the nearest repository tracks path.
func (s *search) tracked(path string) bool {
	if s.moved[filepath.Base(path)] && !s.spared[path] {
		return false
	}
	repo, found := gitrepo.Find(filepath.Dir(path))
	if !found {
		return false
	}
	index, known := s.indexes[repo.Root]
	if !known {
		index, _ = repo.Tracked() // A damaged index vouches for nothing.
		s.indexes[repo.Root] = index
	}
	s.spared[path] = index.Has(strings.TrimPrefix(path, repo.Root+"/"))
	return s.spared[path]
}

func (s *search) inFolders(path string) bool {
	return slices.ContainsFunc(s.folders, func(f Folder) bool { return paths.Within(f.Real, path) })
}

func (s *search) writable(path string) bool {
	return slices.ContainsFunc(s.folders, func(f Folder) bool { return f.Writable && paths.Within(f.Real, path) })
}

func (s *search) inHiddenFolder(path string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if s.hidden[dir] != "" {
			return true
		}
	}
	return false
}
