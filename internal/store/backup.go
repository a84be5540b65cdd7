package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"porta/internal/audit"
	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/task"
)

// Backup writes the database as it was at one moment to a new SQLite file, which appears whole or not at all. Writers go on meanwhile.
// Restoring it executes nothing a second time unless a person, who is warned, approves that.
func (db *DB) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return hint.With(&fs.PathError{Op: "cannot write", Path: path, Err: fs.ErrExist}, "name a new file; a backup never replaces one")
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), ".porta-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	draft, err := filepath.Abs(filepath.Join(dir, "porta.db"))
	if err != nil {
		return err
	}
	taken := db.Now()
	if !db.Shared() {
		if _, err := db.pool.ExecContext(ctx, `VACUUM INTO $1`, draft); err != nil {
			return err
		}
	}
	backup, err := OpenSQLite(ctx, draft)
	if err != nil {
		return err
	}
	if db.Shared() {
		err = db.exportTo(ctx, backup)
	} else {
		_, err = backup.pool.ExecContext(ctx, `PRAGMA journal_mode = wal`) // So that it can take the original's place.
	}
	if err == nil {
		err = backup.Update(ctx, func(tx *Tx) error { return tx.doubt(ctx, taken) })
	}
	if err := errors.Join(err, backup.Close()); err != nil {
		return err
	}
	return place(draft, path)
}

// doubt marks in a backup all that the original may go on to execute.
func (tx *Tx) doubt(ctx context.Context, taken time.Time) error {
	since := "comes from a backup of " + taken.UTC().Format(time.DateTime) + " UTC, and may have been executed since"
	if _, err := tx.exec(ctx, `UPDATE requests SET note = TRIM($1 || note) WHERE state = 'waiting'`, "This request "+since+". "); err != nil {
		return err
	}
	held, err := Collect(tx.Requests(ctx, RequestFilter{States: []request.State{request.Approved}}))
	if err != nil {
		return err
	}
	for _, r := range held {
		r.State, r.Ended, r.Reason = request.Unknown, taken, "it "+since
		if err := tx.MoveRequest(ctx, r, request.Approved); err != nil {
			return err
		}
		event := audit.OfState(r)
		event.Detail = r.Reason
		if err := tx.Record(ctx, event); err != nil {
			return err
		}
	}
	queued, err := Collect(tx.tasks(ctx, `WHERE state = 'queued'`))
	if err != nil {
		return err
	}
	for _, t := range queued {
		t.State, t.Updated, t.Error, t.History = task.Failed, taken, "The task "+since+".", append(t.History, TaskStep{task.Failed, taken})
		if err := tx.SaveTask(ctx, t, task.Queued); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) exportTo(ctx context.Context, backup *DB) error {
	return db.inSnapshot(ctx, func(from Queries) error {
		if _, err := from.sql.ExecContext(ctx, noStallLimit); err != nil {
			return err
		}
		return backup.Update(ctx, func(tx *Tx) error {
			c, err := db.copierOfAll(ctx, from, tx.Queries)
			if err != nil {
				return err
			}
			return c.into(ctx, tx)
		})
	})
}

// inSnapshot calls read with the database as it is at one moment.
func (db *DB) inSnapshot(ctx context.Context, read func(Queries) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has changed nothing.
	return read(Queries{tx})
}

// place makes a file private and durable, and then gives it its name.
func place(draft, path string) error {
	file, err := os.OpenFile(draft, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(0o600), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

// OpenBackup opens a copy of a backup, made in dir, so that upgrading it leaves the file as it is.
func OpenBackup(ctx context.Context, path, dir string) (*DB, error) {
	backup, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer backup.Close()
	draft, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	_, err = draft.ReadFrom(backup)
	if err := errors.Join(err, draft.Close()); err != nil {
		return nil, err
	}
	return OpenSQLite(ctx, draft.Name())
}
