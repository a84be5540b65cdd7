package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/sandbox"
)

// home returns the host path of the private home, which is kept from run to run.
func (r *run) home() string { return filepath.Join(r.Workspace.Dir(), "home") }

func (r *run) addPrivateFolders(context.Context) error {
	tmp := filepath.Join(r.Workspace.Dir(), "tmp")
	if err := errors.Join(removeTree(tmp), os.Mkdir(tmp, 0o700), os.MkdirAll(r.home(), 0o700), os.Chmod(r.home(), 0o700)); err != nil {
		return err
	}
	r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.Writable(r.home(), sandbox.Home), sandbox.Writable(tmp, sandbox.Tmp)}})
	r.atEnd(func(context.Context) error { return removeTree(tmp) })
	return nil
}

// removeTree removes a tree that nothing else is using, even if a run made its folders read-only.
func removeTree(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	err = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = parent.Chmod(name, 0o700)
		}
		return err
	})
	return errors.Join(err, os.RemoveAll(path))
}
