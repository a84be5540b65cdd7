// Package store keeps requests, the log, runs and token use in SQLite or
// PostgreSQL. Each statement is written once, for both.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite" // Registers "sqlite".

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
	keys    sync.Map  // By name.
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
	db, err := open(ctx, "sqlite", dsn.String(), sqliteConnections, func(pool *sql.DB) error { return migrateSQLite(ctx, pool, path) })
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	db.writers, db.wal = new(queue), path+"-wal"
	return db, nil
}

func open(ctx context.Context, driver, dsn string, connections int, migrate func(*sql.DB) error) (*DB, error) {
	pool, err := sql.Open(driver, dsn)
	if err != nil {
		return nil, err
	}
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
	}
	return db.pool.Close()
}

// exec runs a statement and reports whether it changed a row.
func (tx *Tx) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	result, err := tx.sql.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// each streams the rows of a query through scan. An error is the last thing it yields.
func each[T any](ctx context.Context, q Queries, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		rows, err := q.sql.QueryContext(ctx, query, args...)
		if err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			if value, err := scan(rows); !yield(value, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(zero, err)
		}
	}
}

// column scans a row of one value.
func column[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// Collect gathers a stream of rows. Its slice is never nil.
func Collect[T any](rows iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for value, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

func first[T any](rows iter.Seq2[T, error]) (T, error) {
	for value, err := range rows {
		return value, err
	}
	var zero T
	return zero, ErrNotFound
}

// one scans the first row of a query into targets, or returns ErrNotFound.
func (q Queries) one(ctx context.Context, targets []any, query string, args ...any) error {
	_, err := first(each(ctx, q, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, rows.Scan(targets...) }, query, args...))
	return err
}

// where builds the conditions of a query from the filters that are set.
type where struct {
	terms []string
	args  []any
}

// param adds a value and returns its placeholder.
func (w *where) param(value any) string {
	w.args = append(w.args, value)
	return fmt.Sprintf("$%d", len(w.args))
}

func (w *where) equal(column, value string) {
	if value != "" {
		// The second term lets the database use an index that leaves out empty values.
		w.terms = append(w.terms, column+" = "+w.param(value), column+" <> ''")
	}
}

// narrow is equal, but if another term selects few rows it keeps the database from this column's index, which selects many.
func (w *where) narrow(column, value string, fewAlready bool) {
	if fewAlready {
		column += " || ''"
	}
	w.equal(column, value)
}

func (w *where) since(column string, t time.Time) {
	if !t.IsZero() {
		w.terms = append(w.terms, column+" >= "+w.param(t.UnixMicro()))
	}
}

func (w *where) String() string {
	if len(w.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.terms, " AND ")
}

// instant reads a column of microseconds, in which 0 is no time.
type instant struct{ time *time.Time }

func (i instant) Scan(column any) error {
	micros, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	if micros != 0 {
		*i.time = time.UnixMicro(micros).UTC()
	}
	return nil
}
