package worker

import (
	"cmp"
	"fmt"
	"path/filepath"

	"porta/internal/hint"
	"porta/internal/state"
	"porta/internal/task"
	"porta/internal/workspace"
)

// admit checks all that the relay has asked for, and marks the task as started.
func (w *worker) admit(a task.Assignment) (order, error) {
	cfg, err := w.config()
	if err != nil {
		return order{}, err
	}
	path, listed := cfg.Worker.Workspaces[a.Workspace]
	if !listed || cfg.Worker.Relay.String() != w.link.Relay {
		return order{}, errNoWorkspace
	}
	if err := checkWorkspace(w.Home.State, path); err != nil {
		w.Complain(err)
		return order{}, errMoved
	}
	if ours, err := w.ledger.thread(path, a.ThreadID).isSet(); !ours && a.ThreadID != "" {
		return order{}, cmp.Or[error](err, errNoThread)
	}
	if again, err := w.ledger.started(a.ID).isSet(); again || err != nil {
		return order{}, cmp.Or[error](err, errRepeated)
	}
	return order{a, path}, w.ledger.started(a.ID).set()
}

// checkWorkspace fails unless path is a workspace: no symlink leads there, and it is no part of a larger one.
func checkWorkspace(dir state.Dir, path string) error {
	switch target, err := filepath.EvalSymlinks(path); {
	case err != nil:
		return hint.With(err, "correct [worker] workspaces in porta.toml")
	case target != path:
		return hint.With(fmt.Errorf("%s leads to %s through a symlink", path, target), "if that is the folder you mean, list it under [worker] workspaces")
	}
	w, err := workspace.Find(dir, path)
	if err == nil && w.Root != path {
		err = hint.With(fmt.Errorf("%s is a part of the workspace %s", path, w.Root), "run `porta init` in it, or list the whole")
	}
	return err
}
