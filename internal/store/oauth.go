package store

import (
	"context"
	"time"

	"porta/internal/token"
)

// Grant is the owner's consent that one OAuth client use one resource.
type Grant struct {
	// ID and Name are those of the AccessToken that stands for it. Revoking that ends the grant and all its tokens.
	ID   token.Hash
	Name string

	Client, Resource string
	// Redirect and Challenge are what its code must be exchanged with.
	Redirect, Challenge string
}

// AddConsentCode stores a code that passes the consent page once.
func (tx *Tx) AddConsentCode(ctx context.Context, hash token.Hash, expires time.Time) error {
	if _, err := tx.exec(ctx, `DELETE FROM oauth_consents WHERE expires <= $1`, time.Now().UnixMicro()); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO oauth_consents VALUES ($1, $2)`, hash[:], expires.UnixMicro())
	return err
}

// SpendConsentCode reports whether a code was good, which it no longer is.
func (tx *Tx) SpendConsentCode(ctx context.Context, hash token.Hash) (good bool, err error) {
	return tx.exec(ctx, `DELETE FROM oauth_consents WHERE hash = $1 AND expires > $2`, hash[:], time.Now().UnixMicro())
}

// AddGrant stores a grant whose AccessToken has been added, and drops those that have no token left.
func (tx *Tx) AddGrant(ctx context.Context, g Grant) error {
	if _, err := tx.exec(ctx, `DELETE FROM access_tokens WHERE hash IN (SELECT id FROM oauth_grants
		WHERE NOT EXISTS (SELECT 1 FROM oauth_tokens WHERE grant_id = id AND expires > $1))`, time.Now().UnixMicro()); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO oauth_grants VALUES ($1, $2, $3, $4, $5)`, g.ID[:], g.Client, g.Resource, g.Redirect, g.Challenge)
	return err
}

// GrantOf returns the grant of a code or token that has not expired, spent or not, or ErrNotFound.
func (q Queries) GrantOf(ctx context.Context, hash token.Hash) (g Grant, err error) {
	err = q.one(ctx, []any{tokenHash{&g.ID}, &g.Name, &g.Client, &g.Resource, &g.Redirect, &g.Challenge},
		`SELECT g.id, a.name, g.client, g.resource, g.redirect, g.challenge
		FROM oauth_tokens t JOIN oauth_grants g ON g.id = t.grant_id JOIN access_tokens a ON a.hash = g.id
		WHERE t.hash = $1 AND t.expires > $2`, hash[:], time.Now().UnixMicro())
	return g, err
}

// AddGrantToken stores a code or token of a grant.
func (tx *Tx) AddGrantToken(ctx context.Context, grant, hash token.Hash, expires time.Time) error {
	_, err := tx.exec(ctx, `INSERT INTO oauth_tokens (hash, grant_id, expires) VALUES ($1, $2, $3)`, hash[:], grant[:], expires.UnixMicro())
	return err
}

// SpendGrantToken reports whether this is the first use of a code or refresh token, and drops the grant's expired tokens.
// It holds the grant until the transaction ends, so that a revocation takes whatever that adds.
func (tx *Tx) SpendGrantToken(ctx context.Context, grant, hash token.Hash) (first bool, err error) {
	if _, err := tx.exec(ctx, `UPDATE oauth_grants SET client = client WHERE id = $1`, grant[:]); err != nil {
		return false, err
	}
	if first, err = tx.exec(ctx, `UPDATE oauth_tokens SET spent = TRUE WHERE hash = $1 AND NOT spent`, hash[:]); err != nil {
		return false, err
	}
	_, err = tx.exec(ctx, `DELETE FROM oauth_tokens WHERE grant_id = $1 AND expires <= $2`, grant[:], time.Now().UnixMicro())
	return first, err
}
