// Package store keeps requests, the log, runs and token use in SQLite or
// PostgreSQL. Each statement is written once, for both.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"

	"porta/internal/audit"
)

const sqliteConnections = 8

// ErrNotFound says that no row has the given id.
var ErrNotFound = errors.New("not found")

// DB is an open database. It is safe for many goroutines and many processes.
type DB struct {
	Queries
	// Hurried is for a process that exits right after Close. Every write is durable already: on SQLite, closing only
	// folds the write-ahead log into the database, which takes two more flushes and can wait while that log is short.
	Hurried bool
	// Settings tells what a workspace asks of the log. Set it before the first use. Until
	// then every line is kept, no count of refusals raises an alert, and nobody is told.
	Settings func(workspace string) audit.Settings

	pool   *sql.DB
	queued chan struct{}
	// writers is set for SQLite, which has one writer at a time.
	writers *queue
	pg      *postgres // Set for PostgreSQL.
	wal     string    // The path of SQLite's write-ahead log.
	// journals is set for SQLite. Each process that keeps a [Journal] holds it, shared.
	journals *flock.Flock
	keys     sync.Map // By name.
}

// Tx is a transaction. Whatever changes something is one of its methods.
type Tx struct {
	Queries
	db     *DB
	queued bool // Something has joined the outbox.
}

// Queries holds the reads, which work inside a transaction and outside.
type Queries struct {
	sql interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// OpenSQLite opens the database at path, creating or upgrading it as needed.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(60000)", "synchronous(full)", "foreign_keys(on)", "secure_delete(on)"},
	}.Encode()}
	connector, err := sqlite.NewConnector(dsn.String())
	if err != nil {
		return nil, err
	}
	db, err := open(ctx, compileOnce{connector}, sqliteConnections, func(pool *sql.DB) error { return migrateSQLite(ctx, pool, path) })
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	db.writers, db.wal, db.journals = new(queue), path+"-wal", flock.New(path+".served")
	return db, nil
}

func open(ctx context.Context, connector driver.Connector, connections int, migrate func(*sql.DB) error) (*DB, error) {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	if err := upgrade(ctx, pool, migrate); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	unset := func(string) audit.Settings { return audit.Settings{Window: time.Hour} }
	return &DB{Queries: Queries{pool}, Settings: unset, pool: pool, queued: make(chan struct{}, 1)}, nil
}

// Close closes the database.
func (db *DB) Close() error {
	const short = 256 << 10
	if wal, err := os.Stat(db.wal); db.Hurried && err == nil && wal.Size() < short {
		return nil
	}
	if db.Shared() {
		db.pg.presence.close()
	} else {
		defer db.journals.Close()
	}
	return db.pool.Close()
}
