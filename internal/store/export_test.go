package store

import "context"

// Tamper runs a statement behind the store's back.
func (db *DB) Tamper(ctx context.Context, statement string) error {
	_, err := db.pool.ExecContext(ctx, statement)
	return err
}
