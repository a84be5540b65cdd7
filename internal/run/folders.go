package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/paths"
	"porta/internal/sandbox"
)

// home returns the host path of the private home, which is kept from run to run.
func (r *run) home() string { return filepath.Join(r.Workspace.Dir(), "home") }

// tmp returns the host path of the run's /tmp, which starts empty.
func (r *run) tmp() string { return filepath.Join(r.Workspace.Dir(), "tmp") }

func (r *run) addPrivateFolders(context.Context) error {
	if err := errors.Join(os.MkdirAll(r.tmp(), 0o700), os.MkdirAll(r.home(), 0o700), os.Chmod(r.home(), 0o700)); err != nil {
		return err
	}
	r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.Writable(r.home(), sandbox.Home), sandbox.Writable(r.tmp(), sandbox.Tmp)}})
	return r.emptyTmp()
}

// emptyTmp removes all that is in the run's /tmp but the way to a workspace there:
// every run needs those folders, and removing a former mount point waits on the kernel.
func (r *run) emptyTmp() error {
	if err := os.Chmod(r.tmp(), 0o700); err != nil { // The run may have closed it.
		return err
	}
	tmp, err := os.OpenRoot(r.tmp())
	if err != nil {
		return err
	}
	defer tmp.Close()
	// The walk of tmp.FS would stop at a name that is not UTF-8.
	return filepath.WalkDir(r.tmp(), func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(r.tmp(), path) // Both are absolute.
		if err != nil || name == "." {
			return err
		}
		if paths.Within(filepath.Join(sandbox.Tmp, name), r.Workspace.Root) && entry.IsDir() {
			return tmp.Chmod(name, 0o755)
		}
		if err := paths.RemoveTree(tmp, name); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
