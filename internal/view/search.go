package view

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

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
	if slices.ContainsFunc(hidden, func(h Hidden) bool { return h.Why == Unreadable }) {
		return hidden, s.memory.save("")
	}
	return hidden, s.memory.save(s.workspace)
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
