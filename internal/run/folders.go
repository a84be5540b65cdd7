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
	tmp := r.tmp()
	if err := errors.Join(removeTree(tmp), os.Mkdir(tmp, 0o700), os.MkdirAll(r.home(), 0o700), os.Chmod(r.home(), 0o700)); err != nil {
		return err
	}
	r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.Writable(r.home(), sandbox.Home), sandbox.Writable(tmp, sandbox.Tmp)}})
	return nil
}

// clearTmp removes what the run left in /tmp. Empty folders alone, such as the mount
// point of a workspace there, wait for the next run: the kernel is still letting go of them.
func (r *run) clearTmp() error {
	empty := true
	_ = filepath.WalkDir(r.tmp(), func(_ string, entry fs.DirEntry, err error) error {
		if empty = err == nil && entry.IsDir(); !empty {
			return filepath.SkipAll
		}
		return nil
	})
	if empty {
		return nil
	}
	return removeTree(r.tmp())
}

func removeTree(path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return paths.RemoveTree(parent, filepath.Base(path))
}
