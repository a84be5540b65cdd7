package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConnections = 16
	connectTimeout      = 5 * time.Second
	// maxStall is how long a replica that has frozen or been cut off keeps the rows that it had locked.
	maxStall = "5s"
	// maxSilence is how long a replica waits to hear from the database.
	maxSilence = 15 * time.Second
)

// postgres is what a DB has only if it is shared.
type postgres struct {
	config *pgx.ConnConfig
	// home is the name that the database has for its gateway's workspace.
	home       string
	impatient  atomic.Bool
	statements atomic.Int64
	presence   presence
	clock      atomic.Pointer[reading]
}

// OpenPostgres opens the database at a postgres:// address, creating or upgrading its tables as needed.
func OpenPostgres(ctx context.Context, address string) (*DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	pg, dial := &postgres{config: config, presence: presence{name: rand.Text()}}, config.DialFunc
	config.Tracer, config.ConnectTimeout = pg, cmp.Or(config.ConnectTimeout, connectTimeout)
	for name, value := range map[string]string{"application_name": "porta", "idle_in_transaction_session_timeout": maxStall} {
		config.RuntimeParams[name] = cmp.Or(config.RuntimeParams[name], value)
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return link{conn, pg}, nil
	}
	db, err := open(ctx, stdlib.GetConnector(*config), postgresConnections, func(pool *sql.DB) error { return migratePostgres(ctx, pool) })
	if err != nil {
		return nil, err
	}
	db.pg = pg
	if err := db.Probe(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Shared reports whether other machines may be using the database.
func (db *DB) Shared() bool { return db.pg != nil }

// Adopt has a shared database take root as its name for its gateway's workspace, unless it has one. Call it before the first use.
func (db *DB) Adopt(ctx context.Context, root string) error {
	home, err := db.agreeOn(ctx, homeKey, []byte(root))
	db.pg.home = string(home)
	return err
}

const homeKey = "workspace"

// Workspace returns the name under which the database keeps what is a workspace's.
// Replicas agree on it, wherever each has its porta.toml.
func (db *DB) Workspace(root string) string {
	if db.Shared() {
		return cmp.Or(db.pg.home, root)
	}
	return root
}

// Exclude keeps every other transaction that asks for the same name waiting until this one ends. On SQLite they all do.
func (tx *Tx) Exclude(ctx context.Context, name string) (err error) {
	if tx.db.Shared() {
		_, err = tx.exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || $1, 0))`, name)
	}
	return err
}

// skipLocked ends a SELECT of rows to sweep away, so that it waits for none. Whoever holds one is using it, or sweeping too.
func (db *DB) skipLocked() string {
	if db.Shared() {
		return ` FOR UPDATE SKIP LOCKED`
	}
	return ""
}

// Statements counts those that this process has sent to a shared database, BEGIN and COMMIT among them.
func (db *DB) Statements() int64 {
	return db.pg.statements.Load()
}

// TraceQueryStart implements pgx.QueryTracer.
func (pg *postgres) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	pg.statements.Add(1)
	return ctx
}

// TraceQueryEnd implements pgx.QueryTracer.
func (*postgres) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

// link is a connection that a replica closes after a silence. A cut network says nothing, and TCP would wait many minutes.
type link struct {
	net.Conn
	pg *postgres
}

func (l link) Read(p []byte) (int, error)  { return l.within(l.Conn.Read, p) }
func (l link) Write(p []byte) (int, error) { return l.within(l.Conn.Write, p) }

func (l link) within(transfer func([]byte) (int, error), p []byte) (int, error) {
	if l.pg.impatient.Load() { // The connection's deadlines are the driver's.
		defer time.AfterFunc(maxSilence, func() { _ = l.Close() }).Stop()
	}
	return transfer(p)
}
