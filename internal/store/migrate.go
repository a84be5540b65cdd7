package store

import (
	"bytes"
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"porta/internal/hint"
)

// migrations are numbered from 1 without a gap, so their count is the format's version.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Format returns the version of the database that this build writes.
func Format() int {
	files, _ := migrations.ReadDir("migrations") // They are compiled in.
	return len(files)
}

// created reports whether a table is one that the migrations make.
func created(table string) bool {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // They are compiled in.
	return slices.ContainsFunc(files, func(file string) bool {
		statements, _ := migrations.ReadFile(file)
		return bytes.Contains(statements, []byte("CREATE TABLE "+table+" "))
	})
}

// upgrade calls migrate unless the database is current, which costs one query.
func upgrade(ctx context.Context, pool *sql.DB, migrate func(*sql.DB) error) error {
	var version int
	err := pool.QueryRowContext(ctx, "SELECT MAX(version_id) FROM "+goose.DefaultTablename).Scan(&version)
	switch known := Format(); {
	case err != nil || version < known: // A new database has no table of versions.
		return migrate(pool)
	case version > known:
		return hint.With(fmt.Errorf("the database has format %d, and this porta knows up to %d", version, known),
			"use the newer porta that wrote it")
	}
	return nil
}

func migrateSQLite(ctx context.Context, pool *sql.DB, path string) error {
	alone := flock.New(path + ".upgrade")
	if err := alone.Lock(); err != nil {
		return err
	}
	defer alone.Close()
	if _, err := pool.ExecContext(ctx, "PRAGMA journal_mode = wal"); err != nil {
		return err
	}
	return migrate(ctx, pool, goose.DialectSQLite3)
}

func migratePostgres(ctx context.Context, pool *sql.DB) error {
	alone, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	return migrate(ctx, pool, goose.DialectPostgres, goose.WithSessionLocker(alone))
}

func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect, options ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files, options...)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
