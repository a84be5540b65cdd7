// Package view decides what a run sees of the host: the workspace, the folders
// that porta.toml names, the owner's toolchains and a few variables, less every
// secret file and socket among them.
//
// Whatever a run could write is taken as chosen by that run, so nothing found
// there decides what a later run is shown, in this workspace or another.
package view

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"porta/internal/config"
	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
	"porta/internal/state"
)

// A View is what one run sees. Its paths are absolute and free of symlinks.
type View struct {
	Layer    sandbox.Layer
	Writable []string // the workspace, then each `write` folder
	Hidden   []Hidden // sorted by path
	GitDirs  []string // the git folders among what is writable, at any depth
	// WorkTree is the workspace, or the root of the checkout around it if the run sees all of that and can write its .git.
	WorkTree string

	// Exposed lists the folders of the owner's PATH that the run can write.
	Exposed []string
	// Ignored lists the entries of PATH that are left out because a run of
	// another workspace could write them.
	Ignored []string

	search *search
	kept   keeper
}

// Hidden is a file, folder or socket that a run finds empty and cannot change.
type Hidden struct {
	Path string
	Why  Reason
}

// A Reason says why something is hidden.
type Reason string

// The reasons.
const (
	Secret     Reason = "an untracked secret"
	Configured Reason = "named in hide"
	Socket     Reason = "a socket or pipe of the host"
	Unreadable Reason = "a folder that porta cannot search for secrets"
)

// Build returns the view for a run of command, a name on PATH or a path.
// Everything it hides is remembered before it returns.
func Build(dir state.Dir, c *config.Config, command string) (*View, error) {
	h := newHost(dir, c)
	memory, err := recall(dir)
	if err != nil {
		return nil, err
	}
	folders, err := h.pinnedFolders(memory)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}

	v := &View{}
	var readOnly []string
	for _, f := range folders {
		if f.Writable {
			v.Writable = append(v.Writable, f.Real)
		} else {
			readOnly = append(readOnly, f.Real)
		}
	}
	searched := folders
	v.WorkTree = h.workspace
	repo, _ := gitrepo.Find(h.workspace)
	if beneath(slices.Concat(v.Writable, readOnly), repo.Root) && beneath(v.Writable, filepath.Join(repo.Root, ".git")) {
		v.WorkTree = repo.Root
	}
	if repo.Root == v.WorkTree && repo.Verified() && !beneath(v.Writable, repo.CommonDir) {
		// The git folder of a linked worktree or a submodule is shown with the repository.
		searched = append(slices.Clip(folders), Folder{Real: repo.CommonDir, Writable: true})
		memory.noteWritable(repo.CommonDir)
	}
	tools := findTools(h, memory, slices.Concat(v.Writable, readOnly), command)
	v.Ignored = tools.ignored

	if v.search, err = newSearch(h, memory, searched, tools.roots); err != nil {
		return nil, err
	}
	if v.Hidden, err = v.search.run(); err != nil {
		return nil, err
	}
	v.GitDirs, v.kept = slices.Sorted(maps.Keys(v.search.gitDirs)), keep(v.search.masked)

	v.Layer.Env = h.environment(tools)
	v.mountFolders(h, folders, tools)
	v.protect(h, self, tools.folders)
	v.add(sandbox.ReadOnly(self, sandbox.Porta))
	for _, hidden := range v.Hidden {
		v.add(sandbox.Hidden(hidden.Path))
	}
	return v, nil
}

// Settle follows the hidden files that were moved while the run lasted, and keeps
// a copy of those that were lost. Call it once, when the run has ended.
func (v *View) Settle() ([]Rescued, error) {
	defer v.kept.release()
	rescued, err := v.Rescue()
	return rescued, errors.Join(err, v.search.settle())
}

func (v *View) add(mounts ...sandbox.Mount) { v.Layer.Mounts = append(v.Layer.Mounts, mounts...) }

// mountFolders shows each thing once, at its real path, so that one mask hides
// a file. Every other way to it is a symlink.
func (v *View) mountFolders(h *host, folders []Folder, tools *tools) {
	for _, path := range tools.mounted() {
		v.add(sandbox.ReadOnly(path, path))
	}
	v.add(tools.settings...)
	links := maps.Clone(tools.links)
	var underHome []string
	for _, f := range folders {
		if f.Writable {
			v.add(sandbox.Writable(f.Real, f.Real))
		} else {
			v.add(sandbox.ReadOnly(f.Real, f.Real))
		}
		maps.Copy(links, f.links)
		if f.inHome != "" {
			underHome = append(underHome, f.inHome)
			links[f.inHome] = f.Real
		}
	}
	for _, at := range slices.Sorted(maps.Keys(links)) {
		if !tools.visible(at) && !beneath(underHome, filepath.Dir(at)) {
			v.add(sandbox.Link(at, links[at]))
		}
	}
	v.add(sandbox.Hidden(string(h.state)))
}

// protect keeps a run from changing what the owner relies on outside the walls:
// porta's state, its binary, and a folder of PATH that a `write` folder merely
// happens to hold. One in the workspace, such as a venv's, is part of the work.
func (v *View) protect(h *host, self string, path []string) {
	v.holdInPlace(string(h.state))
	if beneath(v.Writable, self) {
		v.holdInPlace(self)
		v.add(sandbox.ReadOnly(self, self))
	}
	for _, dir := range path {
		switch {
		case !beneath(v.Writable, dir):
		case paths.Within(h.workspace, dir), slices.Contains(v.Writable, dir), !paths.Exists(dir):
			v.Exposed = append(v.Exposed, dir)
		default:
			v.holdInPlace(dir)
			v.add(sandbox.ReadOnly(dir, dir))
		}
	}
}

// holdInPlace makes a mount point, which cannot be renamed, of each writable folder on the way to path.
func (v *View) holdInPlace(path string) {
	for dir := filepath.Dir(path); beneath(v.Writable, filepath.Dir(dir)); dir = filepath.Dir(dir) {
		v.add(sandbox.Writable(dir, dir))
	}
}

// beneath reports whether path is one of dirs or lies in one.
func beneath(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return paths.Within(dir, path) })
}
