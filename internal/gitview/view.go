// Package gitview lets a run use git while the repository's hooks and config
// stay the owner's. Objects, refs and the index are the real ones. Each config
// file is covered, inside only, by a symlink to a private copy that holds no
// credential, so git's lock-and-rename lands there; each hooks folder is covered
// by a copy. [Read] tells afterwards what the run wrote to them.
package gitview

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
)

// inside is where a run finds the private files.
const inside = "/run/porta/git"

// View is git as one run sees it.
type View struct {
	// Layer belongs after the layers that show the workspace and the private home.
	Layer sandbox.Layer
	// OwnerSigns says that the owner's commits in this repository are normally signed.
	OwnerSigns bool
	// Sheltered are the folders that the run cannot write: real hooks, and other work trees' git folders.
	Sheltered []string
	// Credentials are the covered config files that hold any.
	Credentials []string

	dir    string
	copies copies
}

// copies is what Read needs. It lies beside the private files, out of the run's reach.
type copies struct {
	Configs []configCopy
	Hooks   []hooksCopy
}

type configCopy struct {
	Real, Private string
	Start         []byte
}

func privateDir(dir string) string { return filepath.Join(dir, "private") }
func copiesFile(dir string) string { return filepath.Join(dir, "copies.json") }

// Dir returns where the view of a workspace's run lies, given that workspace's state folder.
// It holds whatever the run put there: [Clear] it once the run is over.
func Dir(stateDir string) string { return filepath.Join(stateDir, "git") }

// Open prepares a view in the [Dir] of stateDir, in place of any earlier one.
// repo may be unverified or zero: then only the owner's global settings apply.
// nested lists the git folders of other repositories that the run can write,
// and hidden the files there that it finds empty.
func Open(stateDir string, repo gitrepo.Repo, nested, hidden []string) (*View, error) {
	dir := Dir(stateDir)
	v := &View{dir: dir}
	if err := cmp.Or(Clear(stateDir), os.MkdirAll(privateDir(dir), 0o700)); err != nil {
		return nil, err
	}
	v.mount(sandbox.Writable(privateDir(dir), inside))
	if err := v.showSettings(repo, hidden); err != nil {
		return nil, err
	}
	if repo.Verified() {
		if err := v.showRepo(repo); err != nil {
			return nil, err
		}
	}
	if err := v.showOthers(filepath.Join(stateDir, "git-credentials.json"), nested); err != nil {
		return nil, err
	}
	v.Layer.Mounts = slices.DeleteFunc(v.Layer.Mounts, func(m sandbox.Mount) bool { // What is hidden stays so.
		return slices.ContainsFunc(hidden, func(path string) bool { return paths.Within(path, m.Target) })
	})
	v.showTracked(hidden)
	data, err := json.Marshal(v.copies)
	if err != nil {
		return nil, err
	}
	// Not synced: losing it loses only the run's private settings, and most runs change none.
	return v, os.WriteFile(copiesFile(dir), data, 0o600)
}

// Configure adds to the run's global git configuration, before the run starts.
func (v *View) Configure(settings gitrepo.Config) error {
	f, err := os.OpenFile(filepath.Join(privateDir(v.dir), "global"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(settings.Encode())
	return errors.Join(err, f.Close())
}

func (v *View) mount(m sandbox.Mount) { v.Layer.Mounts = append(v.Layer.Mounts, m) }
