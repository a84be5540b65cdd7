package store

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/base64"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"porta/internal/request"
)

const (
	// peersKey names a key that exists once a database has been served.
	peersKey = "peers"
	// A mailbox is polled often while letters come and go, and less the longer they have not.
	shortestPoll = time.Millisecond
	longestPoll  = 50 * time.Millisecond
	// vacuumAfter is how many bytes a mailbox takes in before it frees their space. Autovacuum would let a flood pile up for a minute.
	vacuumAfter = 64 << 20
)

// The table is no part of the stored format: no migration makes it, so no backup or copy has it,
// and it is unlogged, so neither has the write-ahead log. Truncating it would lock everyone out.
const createLetters = `CREATE UNLOGGED TABLE letters (
	recipient TEXT NOT NULL, sealed BYTEA NOT NULL, sent TIMESTAMPTZ NOT NULL DEFAULT now()
) WITH (vacuum_truncate = off); CREATE INDEX ON letters (recipient)`

// An address is the public key of one mailbox, for as long as one connection lasts.
type address string

// mailbox carries messages between replicas through a table that each polls. NOTIFY would
// need no polling, but it commits under one lock for the whole of PostgreSQL.
//
// A message may quote a conversation. It is encrypted to a key that only its recipient's
// memory holds, so what lingers in the database cannot be read by whoever has all of that.
type mailbox struct {
	db *DB
	// prefix and an address make the application_name by which a mailbox is found. It differs by database and schema.
	prefix   string
	standing *standing
	receive  func(message []byte, at address)
	address  atomic.Pointer[address]
	sent     chan struct{} // Has a value once a reply may be coming.
	moving   atomic.Bool   // Has the next poll give up the connection, and so the address.

	// These belong to the standing connection's goroutine.
	key        hpke.PrivateKey
	active     time.Time
	unvacuumed int
}

// open has receive called for each message, on a goroutine of its own, until the standing connection is closed.
func (m *mailbox) open(ctx context.Context, receive func(message []byte, at address)) error {
	_, err := m.db.Key(ctx, peersKey)
	if err == nil {
		err = m.db.Update(ctx, func(tx *Tx) error { return tx.prepareLetters(ctx) })
	}
	var place string // Nothing that is stored would tell a gateway from its copy on the same server.
	if err == nil {
		err = m.db.one(ctx, []any{&place}, `SELECT format('%I.%I', current_database(), current_schema())`)
	}
	if err != nil {
		return err
	}
	m.prefix, m.receive, m.sent = "porta "+request.Digest([]byte(place))[:12]+" ", receive, make(chan struct{}, 1)
	m.standing = m.db.pg.stand(m.announce, m.poll)
	if err = m.standing.await(ctx); err != nil {
		m.standing.close()
	}
	return err
}

func (tx *Tx) prepareLetters(ctx context.Context) error {
	if err := tx.Exclude(ctx, "letters"); err != nil {
		return err
	}
	var exists bool
	err := tx.one(ctx, []any{&exists}, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'letters')`)
	if err == nil && !exists {
		_, err = tx.exec(ctx, createLetters)
	}
	return err
}

// announce takes a new address, and deletes what was sent to mailboxes that have gone.
func (m *mailbox) announce(ctx context.Context, conn *pgx.Conn) (err error) {
	if m.key, err = hpke.DHKEM(ecdh.X25519()).GenerateKey(); err != nil {
		return err
	}
	public := base64.RawURLEncoding.EncodeToString(m.key.PublicKey().Bytes())
	m.address.Store(new(address(public)))
	_, err = conn.Exec(ctx, `DELETE FROM letters WHERE sent < now() - interval '1 minute'; SET application_name = '`+m.prefix+public+`'`)
	return err
}

func (m *mailbox) poll(ctx context.Context, conn *pgx.Conn) error {
	select {
	case <-time.After(min(max(time.Since(m.active)/4, shortestPoll), longestPoll)):
	case <-m.sent:
		m.active = time.Now()
	case <-ctx.Done():
	}
	if m.moving.Swap(false) {
		return errCutOff
	}
	rows, _ := conn.Query(ctx, `DELETE FROM letters WHERE recipient = $1 RETURNING sealed`, m.self()) // CollectRows returns its error.
	letters, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	for _, sealed := range letters {
		m.active, m.unvacuumed = time.Now(), m.unvacuumed+len(sealed)
		if message, err := hpke.Open(m.key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, sealed); err == nil {
			go m.receive(message, m.self())
		}
	}
	if err == nil && m.unvacuumed > vacuumAfter {
		m.unvacuumed = 0
		_, err = conn.Exec(ctx, `VACUUM (SKIP_LOCKED) letters`)
	}
	return err
}

func (m *mailbox) self() address { return *m.address.Load() }

// all returns the address of every mailbox that is open, this one's too.
func (m *mailbox) all(ctx context.Context) (open []address, err error) {
	for name, err := range each(ctx, m.db.Queries, column[string], `SELECT application_name FROM pg_stat_activity WHERE starts_with(application_name, $1)`, m.prefix) {
		if err != nil {
			return nil, err
		}
		open = append(open, address(strings.TrimPrefix(name, m.prefix)))
	}
	return open, nil
}

// send delivers a message to each recipient at most once.
func (m *mailbox) send(ctx context.Context, message []byte, recipients ...address) (err error) {
	names, letters := make([]string, len(recipients)), make([][]byte, len(recipients))
	for i, to := range recipients {
		names[i] = string(to)
		if letters[i], err = to.encrypt(message); err != nil {
			return err
		}
	}
	_, err = m.db.pool.ExecContext(ctx, `INSERT INTO letters (recipient, sealed) SELECT * FROM unnest($1::text[], $2::bytea[])`, names, letters)
	select {
	case m.sent <- struct{}{}:
	default:
	}
	return err
}

func (a address) encrypt(message []byte) ([]byte, error) {
	public, err := base64.RawURLEncoding.DecodeString(string(a))
	if err != nil {
		return nil, err
	}
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, message)
}
