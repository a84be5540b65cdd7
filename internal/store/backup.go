package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/durable"
	"porta/internal/hint"
)

// Backup writes the database as it was at one moment to a new SQLite file, which appears whole or not at all. Writers go on meanwhile.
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
	if err := errors.Join(err, backup.Close()); err != nil {
		return err
	}
	return place(draft, path)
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
