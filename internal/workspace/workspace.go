// Package workspace finds the folder that a command is about, and the configuration that its owner has trusted.
package workspace

import (
	"fmt"
	"os"
	"path/filepath"

	"porta/internal/config"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/state"
)

// Workspace is a folder in which runs take place.
type Workspace struct {
	// Root is absolute and free of symlinks.
	Root  string
	State state.Dir
}

// Find returns the workspace that holds dir: the folder of the nearest
// porta.toml, else the repository's root, else dir. A porta.toml that was
// trusted and is gone still counts, so that deleting one never lifts its rules.
func Find(stateDir state.Dir, dir string) (Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Workspace{}, hint.With(fmt.Errorf("cannot find the current folder: %w", err), "change to a folder that exists")
	}
	for at := dir; ; at = filepath.Dir(at) {
		w := Workspace{at, stateDir}
		if paths.Exists(w.File()) || paths.Exists(w.trustedCopy()) {
			return w, nil
		}
		// A linked worktree is a workspace of its own, even inside its main one.
		if repo, found := gitrepo.At(at); found && repo.Verified() && repo.Linked() {
			return w, nil
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	if repo, found := gitrepo.Find(dir); found {
		dir = repo.Root
	}
	return Workspace{dir, stateDir}, nil
}

// RootOf is Find for a caller that must not read porta's state.
func RootOf(dir string) (string, error) {
	w, err := Find(state.Dir(os.DevNull), dir)
	return w.Root, err
}

// Dir returns the folder, in porta's state, for what is kept about this workspace. It may not exist yet.
func (w Workspace) Dir() string { return w.State.Workspace(w.Root) }

// File returns the path of the workspace's porta.toml, which may not exist.
func (w Workspace) File() string { return filepath.Join(w.Root, config.FileName) }
