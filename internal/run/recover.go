package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"porta/internal/door"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/workspace"
)

// Recover finishes every run whose porta died: its last checkpoint, its sweep
// and its record. It costs one query when there is none.
func Recover(ctx context.Context, d *door.Door, dir state.Dir) error {
	unended, err := store.Collect(d.DB.Runs(ctx, store.RunFilter{Unended: true}))
	errs := []error{err}
	for _, record := range unended {
		w := workspace.Workspace{Root: record.Workspace, State: dir}
		switch lock, err := w.Lock(); {
		case err == nil:
			errs = append(errs, recoverLocked(ctx, d, w), lock.Close())
		case !errors.Is(err, workspace.ErrBusy): // Busy means that the run is live.
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// recoverLocked needs the workspace's lock.
func recoverLocked(ctx context.Context, d *door.Door, w workspace.Workspace) error {
	unended, err := store.Collect(d.DB.Runs(ctx, store.RunFilter{Workspace: w.Root, Unended: true}))
	if err != nil {
		return err
	}
	for _, record := range unended {
		sweep := func() error { return recoverGit(ctx, d, w, record) }
		if err := recoverCheckpoints(ctx, w, record, sweep); err != nil {
			return fmt.Errorf("finishing run %s in %s, which was cut short: %w", record.ID, w.Root, err)
		}
		record.Ending, record.Exit, record.Ended = store.Killed, ExitCannotStart, time.Now()
		if err := saveEnd(ctx, d.DB, record); err != nil {
			return err
		}
	}
	return nil
}
