package store

import (
	"context"
	"database/sql"
	"time"

	"porta/internal/token"
)

// AddTicket stores something that is good once, with a note, and drops the tickets that have expired.
func (tx *Tx) AddTicket(ctx context.Context, hash token.Hash, note string, expires time.Time) error {
	if _, err := tx.exec(ctx, `DELETE FROM tickets WHERE expires <= $1`, time.Now().UnixMicro()); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO tickets VALUES ($1, $2, $3)`, hash[:], note, expires.UnixMicro())
	return err
}

// Ticket returns the note of a ticket that is still good, or ErrNotFound.
func (q Queries) Ticket(ctx context.Context, hash token.Hash) (note string, err error) {
	err = q.one(ctx, []any{&note}, `SELECT note FROM tickets WHERE hash = $1 AND expires > $2`, hash[:], time.Now().UnixMicro())
	return note, err
}

// SpendTicket is Ticket for only one of all who ask.
func (tx *Tx) SpendTicket(ctx context.Context, hash token.Hash) (note string, err error) {
	err = tx.one(ctx, []any{&note}, `DELETE FROM tickets WHERE hash = $1 AND expires > $2 RETURNING note`, hash[:], time.Now().UnixMicro())
	return note, err
}

// BrowserSession is a person who is signed in to the pages.
type BrowserSession struct {
	Cookie, FormKey token.Hash
	Name            string
	// Passkey is set for the owner, and Identity for a member of staff.
	Passkey  string
	Identity Identity
	Expires  time.Time
}

// Identity is what an OpenID provider said of somebody, and to which of its clients.
type Identity struct {
	Issuer  string   `json:"issuer,omitempty"`
	Client  string   `json:"client,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
	Groups  []string `json:"groups,omitempty"`
}

const browserSessionColumns = `cookie, form_key, COALESCE(passkey, ''), name, identity, expires`

func scanBrowserSession(rows *sql.Rows) (s BrowserSession, err error) {
	err = rows.Scan(tokenHash{&s.Cookie}, tokenHash{&s.FormKey}, &s.Passkey, &s.Name, asJSON[Identity]{&s.Identity}, instant{&s.Expires})
	return s, err
}

// BrowserSession returns the session of a cookie, or ErrNotFound.
func (q Queries) BrowserSession(ctx context.Context, cookie token.Hash) (BrowserSession, error) {
	return first(each(ctx, q, scanBrowserSession, `SELECT `+browserSessionColumns+` FROM browser_sessions WHERE cookie = $1 AND expires > $2`,
		cookie[:], time.Now().UnixMicro()))
}

// AddBrowserSession stores s, and drops the sessions that have expired.
func (tx *Tx) AddBrowserSession(ctx context.Context, s BrowserSession) error {
	if _, err := tx.exec(ctx, `DELETE FROM browser_sessions WHERE expires <= $1`, time.Now().UnixMicro()); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO browser_sessions VALUES ($1, $2, NULLIF($3, ''), $4, $5, $6)`,
		s.Cookie[:], s.FormKey[:], s.Passkey, s.Name, asJSON[Identity]{&s.Identity}, s.Expires.UnixMicro())
	return err
}

// EndBrowserSession deletes the session of a cookie.
func (tx *Tx) EndBrowserSession(ctx context.Context, cookie token.Hash) error {
	_, err := tx.exec(ctx, `DELETE FROM browser_sessions WHERE cookie = $1`, cookie[:])
	return err
}

// EndBrowserSessionsOf deletes all the sessions of a name, in any case.
func (tx *Tx) EndBrowserSessionsOf(ctx context.Context, name string) (ended bool, err error) {
	return tx.exec(ctx, `DELETE FROM browser_sessions WHERE LOWER(name) = LOWER($1) AND expires > $2`, name, time.Now().UnixMicro())
}

// SetPagesAddress notes where a workspace's server has begun to serve the pages.
func (tx *Tx) SetPagesAddress(ctx context.Context, workspace, url string) error {
	_, err := tx.exec(ctx, `INSERT INTO page_addresses VALUES ($1, $2, $3)
		ON CONFLICT (workspace) DO UPDATE SET url = excluded.url, started = excluded.started`, workspace, url, time.Now().UnixMicro())
	return err
}

// PagesAddress returns where a workspace's pages were last served, or else any workspace's, or ErrNotFound.
func (q Queries) PagesAddress(ctx context.Context, workspace string) (url string, err error) {
	err = q.one(ctx, []any{&url}, `SELECT url FROM page_addresses ORDER BY workspace = $1 DESC, started DESC LIMIT 1`, workspace)
	return url, err
}
