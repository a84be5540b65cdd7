package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"porta/internal/paths"
	"porta/internal/sandbox"
)

// home returns the host path of the private home, which is kept from run to run.
func (r *run) home() string { return filepath.Join(r.Workspace.Dir(), "home") }

// tmp returns the host path of the run's /tmp, which is removed at its end.
func (r *run) tmp() string { return filepath.Join(r.Workspace.Dir(), "tmp") }

func (r *run) addPrivateFolders(context.Context) error {
	tmp := r.tmp()
	if err := errors.Join(removeTree(tmp), os.Mkdir(tmp, 0o700), os.MkdirAll(r.home(), 0o700), os.Chmod(r.home(), 0o700)); err != nil {
		return err
	}
	r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.Writable(r.home(), sandbox.Home), sandbox.Writable(tmp, sandbox.Tmp)}})
	return nil
}

func removeTree(path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return paths.RemoveTree(parent, filepath.Base(path))
}
