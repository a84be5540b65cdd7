package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
)

// sealer keeps a person's details out of query logs and dumps of one table. Its
// key is in the database, so it does not keep them from whoever has the whole.
func (db *DB) sealer(ctx context.Context) (cipher.AEAD, error) {
	key, err := db.Key(ctx, "seal")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (db *DB) seal(ctx context.Context, plain []byte) ([]byte, error) {
	sealer, err := db.sealer(ctx)
	if err != nil {
		return nil, err
	}
	return sealer.Seal(nil, nil, plain, nil), nil
}

func (db *DB) unseal(ctx context.Context, sealed []byte) ([]byte, error) {
	sealer, err := db.sealer(ctx)
	if err != nil {
		return nil, err
	}
	return sealer.Open(nil, nil, sealed, nil)
}
