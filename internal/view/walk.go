package view

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"porta/internal/paths"
)

const (
	// whole is the depth of a folder that is searched to the bottom.
	whole = -1
	// maxPath leaves room for one more name, and a prefix, below the kernel's 4,096 bytes.
	maxPath = 3500
)

// A root is a folder that a run is shown, and how far down it is searched.
// Toolchains are too large to search whole at every start.
type root struct {
	path  string
	depth int
}

// A lead is an entry that may have to be hidden.
type lead struct {
	path       string
	suspicion  suspicion
	hide       string // the entry of `hide` that names it
	gitConfig  bool
	unreadable bool
}

// walker collects leads, from names and inode numbers alone, on every core.
type walker struct {
	*search
	inodes map[uint64]bool
	names  map[string]bool // Some file systems list other inode numbers than they stat.
	group  errgroup.Group
	mutex  sync.Mutex
	leads  []lead
}

func (s *search) walk() []lead {
	w := &walker{search: s, inodes: map[uint64]bool{}, names: map[string]bool{}}
	for _, known := range s.memory.Secrets {
		w.inodes[known.ID.Inode], w.names[known.name()] = true, true
	}
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	for path, depth := range s.roots {
		w.visit(root{path, depth}, zoneOf(path))
	}
	_ = w.group.Wait() // No task fails.
	return w.leads
}

func (w *walker) visit(dir root, z zone) {
	var below []string
	var leads []lead
	err := list(dir.path, func(name string, kind fs.FileMode, inode uint64) {
		l := lead{}
		if dir.depth == whole {
			l.hide = w.hiddenBy(dir.path, name)
		}
		if kind.IsDir() {
			if l.hide == "" && (dir.depth != 0 || name == "etc" || name == "conf") {
				below = append(below, name)
			}
		} else {
			l.suspicion = z.suspect(dir.path, name)
			l.gitConfig = name == "config" && paths.Exists(dir.path, "HEAD") && paths.Exists(dir.path, "objects")
		}
		if l != (lead{}) || kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0 || w.inodes[inode] || w.names[name] {
			l.path = dir.path + "/" + name
			leads = append(leads, l)
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) || len(dir.path) > maxPath {
		leads, below = []lead{{path: dir.path, unreadable: true}}, nil
	}
	if len(leads) > 0 {
		w.mutex.Lock()
		w.leads = append(w.leads, leads...)
		w.mutex.Unlock()
	}

	for _, name := range below {
		next, z := root{dir.path + "/" + name, dir.depth}, z.enter(dir.path, name)
		if next.depth > 0 {
			next.depth--
		}
		if _, own := w.roots[next.path]; own || next.path == string(w.state) {
			continue
		}
		if !w.group.TryGo(func() error { w.visit(next, z); return nil }) {
			w.visit(next, z)
		}
	}
}

// hiddenBy returns the entry of `hide` that names dir/name, or "".
func (s *search) hiddenBy(dir, name string) string {
	i := slices.IndexFunc(s.hide, func(p pattern) bool { return p.mayMatch(name) && p.matches(dir+"/"+name) })
	if i < 0 {
		return ""
	}
	return s.hide[i].text
}
