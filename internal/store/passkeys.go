package store

import (
	"context"
	"database/sql"
	"time"
)

// Passkey is the public half of one of the owner's passkeys.
type Passkey struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Host       string    `json:"host"`
	Credential []byte    `json:"-"`
	PublicKey  []byte    `json:"-"`
	Signatures int64     `json:"-"`
	Created    time.Time `json:"created"`
	Used       time.Time `json:"used"`
}

const passkeyColumns = `id, credential, host, name, public_key, signatures, created, used`

func scanPasskey(rows *sql.Rows) (p Passkey, err error) {
	err = rows.Scan(&p.ID, &p.Credential, &p.Host, &p.Name, &p.PublicKey, &p.Signatures, instant{&p.Created}, instant{&p.Used})
	return p, err
}

// Passkeys returns the passkeys that belong to a host, or with "" all, oldest first.
func (q Queries) Passkeys(ctx context.Context, host string) ([]Passkey, error) {
	return Collect(each(ctx, q, scanPasskey, `SELECT `+passkeyColumns+` FROM passkeys WHERE $1 IN ('', host) ORDER BY created`, host))
}

// AddPasskey stores p, unless its id is taken.
func (tx *Tx) AddPasskey(ctx context.Context, p Passkey) (added bool, err error) {
	return tx.exec(ctx, `INSERT INTO passkeys VALUES ($1, $2, $3, $4, $5, $6, $7, $7) ON CONFLICT (id) DO NOTHING`,
		p.ID, p.Credential, p.Host, p.Name, p.PublicKey, p.Signatures, p.Created.UnixMicro())
}

// UsePasskey notes a signature. It does not if the passkey is gone, or if it counts its signatures and the count has not risen.
func (tx *Tx) UsePasskey(ctx context.Context, id string, signatures int64) (used bool, err error) {
	return tx.exec(ctx, `UPDATE passkeys SET signatures = $2, used = $3 WHERE id = $1 AND (signatures = 0 OR signatures < $2)`,
		id, signatures, time.Now().UnixMicro())
}

// RemovePasskeys deletes and returns the passkeys that have an id or a name. Their sessions end.
func (tx *Tx) RemovePasskeys(ctx context.Context, idOrName string) ([]Passkey, error) {
	return Collect(each(ctx, tx.Queries, scanPasskey, `DELETE FROM passkeys WHERE $1 <> '' AND $1 IN (id, name) RETURNING `+passkeyColumns, idOrName))
}
