package setup

import (
	"context"
	"os"
	"path/filepath"

	"porta/internal/audit"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/view"
	"porta/internal/workspace"
)

// Choose returns the workspace to set up: the one that was found or, if no run may
// have that, as when the owner's home is itself a repository, the current folder.
func Choose(found workspace.Workspace) (w workspace.Workspace, err error) {
	if w = found; view.CheckWorkspace(w) == nil {
		return w, nil
	}
	if w.Root, err = os.Getwd(); err == nil {
		w.Root, err = filepath.EvalSymlinks(w.Root)
	}
	if err != nil {
		return w, err
	}
	return w, view.CheckWorkspace(w)
}

// Trust keeps source as the workspace's configuration, once the log says who accepted it.
func Trust(ctx context.Context, db *store.DB, w workspace.Workspace, source workspace.Source, by string) error {
	event := audit.Event{Kind: audit.ConfigTrusted, Workspace: w.Root, Subject: w.File(), Detail: "SHA-256 " + request.Digest(source.Text), By: by}
	if err := db.Record(ctx, event); err != nil {
		return err
	}
	if err := w.Trust(source); err != nil {
		return err
	}
	return db.ReviewRetention(ctx)
}
