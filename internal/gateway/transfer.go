package gateway

import (
	"context"
	"fmt"
	"os"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/store"
	"porta/internal/workspace"
)

// A Transfer takes a workspace's gateway to an unused PostgreSQL database.
type Transfer struct {
	Workspace workspace.Workspace
	Config    *config.Config
	To        config.Database
}

// Move takes it from this machine's database. It fails while the workspace is being served.
func (t Transfer) Move(ctx context.Context, d *door.Door) (none store.Copied, err error) {
	if err := d.Settle(ctx); err != nil {
		return none, err
	}
	unlock, err := Lock(t.Workspace)
	if err != nil {
		return none, hint.With(err, "stop porta serve first, or what it did after the copy would be left behind")
	}
	defer unlock()
	return t.from(ctx, d.DB)
}

// Restore takes it from a backup, which stays as it is.
func (t Transfer) Restore(ctx context.Context, backup string) (none store.Copied, err error) {
	dir, err := os.MkdirTemp(string(t.Workspace.State), "restoring")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)
	db, err := store.OpenBackup(ctx, backup, dir)
	if err != nil {
		return none, fmt.Errorf("cannot read the backup %s: %w", backup, err)
	}
	defer db.Close()
	return t.from(ctx, db)
}

func (t Transfer) from(ctx context.Context, db *store.DB) (store.Copied, error) {
	to, err := catalog.OpenShared(ctx, t.To)
	if err != nil {
		return store.Copied{}, err
	}
	defer to.Close()
	return db.MoveTo(ctx, to, store.Gateway{Workspace: t.Workspace.Root, Collections: t.Config.Readable("")})
}
