package store

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"strings"
	"time"

	"porta/internal/token"
)

// AccessToken is what is kept of a token that the owner made.
type AccessToken struct {
	Hash token.Hash `json:"-"`
	Name string     `json:"name"`
	Role token.Role `json:"role"`
	// Profiles, if there are any, are the only ones that it reaches.
	Profiles []string  `json:"profiles"`
	Created  time.Time `json:"created"`
}

// Reaches reports whether the token is good for a profile.
func (t AccessToken) Reaches(profile string) bool {
	return len(t.Profiles) == 0 || slices.Contains(t.Profiles, profile)
}

const selectAccessTokens = `SELECT hash, role, name, profiles, created FROM access_tokens`

func scanAccessToken(rows *sql.Rows) (t AccessToken, err error) {
	var profiles string
	err = rows.Scan(tokenHash{&t.Hash}, &t.Role, &t.Name, &profiles, instant{&t.Created})
	t.Profiles = strings.Fields(profiles)
	return t, err
}

// AccessToken returns the token with a hash, or ErrNotFound.
func (q Queries) AccessToken(ctx context.Context, hash token.Hash) (AccessToken, error) {
	return first(each(ctx, q, scanAccessToken, selectAccessTokens+` WHERE hash = $1`, hash[:]))
}

// AccessTokens streams every token, oldest first.
func (q Queries) AccessTokens(ctx context.Context) iter.Seq2[AccessToken, error] {
	return each(ctx, q, scanAccessToken, selectAccessTokens+` ORDER BY created, name`)
}

// AddAccessToken stores t, unless its role has a token of that name.
func (tx *Tx) AddAccessToken(ctx context.Context, t AccessToken) (added bool, err error) {
	return tx.exec(ctx, `INSERT INTO access_tokens VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name, role) DO NOTHING`,
		t.Hash[:], t.Role, t.Name, strings.Join(t.Profiles, " "), t.Created.UnixMicro())
}

// RevokeAccessTokens deletes and returns the tokens of a name and, if one is given, a role. Their conversations end.
func (tx *Tx) RevokeAccessTokens(ctx context.Context, name string, role token.Role) ([]AccessToken, error) {
	if err := tx.countRevocation(ctx); err != nil {
		return nil, err
	}
	return Collect(each(ctx, tx.Queries, scanAccessToken, `DELETE FROM access_tokens WHERE name = $1 AND $2 IN ('', role)
		RETURNING hash, role, name, profiles, created`, name, string(role)))
}

func (tx *Tx) countRevocation(ctx context.Context) error {
	_, err := tx.exec(ctx, `UPDATE revocations SET total = total + 1`)
	return err
}

// RevocationLag is how long a server may go on what it remembers of
// conversations before it asks for Revocations again.
const RevocationLag = 200 * time.Millisecond

// Revocations returns a number that changes whenever conversations are ended from outside a server.
func (q Queries) Revocations(ctx context.Context) (total int64, err error) {
	err = q.one(ctx, []any{&total}, `SELECT total FROM revocations`)
	return total, err
}
