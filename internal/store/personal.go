package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"porta/internal/mask"
)

// personal is what the log must not show of a conversation. It is sealed as
// one JSON value, or as two once something has been learnt.
type personal struct {
	given  []string
	learnt []mask.Learnt
}

func (db *DB) sealPersonal(ctx context.Context, p personal) ([]byte, error) {
	var plain bytes.Buffer
	values := json.NewEncoder(&plain)
	err := values.Encode(p.given)
	if err == nil && len(p.learnt) > 0 {
		err = values.Encode(p.learnt)
	}
	if err != nil {
		return nil, err
	}
	return db.seal(ctx, plain.Bytes())
}

func (db *DB) unsealPersonal(ctx context.Context, sealed []byte) (p personal, err error) {
	plain, err := db.unseal(ctx, sealed)
	if err != nil {
		return p, err
	}
	values := json.NewDecoder(bytes.NewReader(plain))
	if err := values.Decode(&p.given); err != nil {
		return p, err
	}
	if err := values.Decode(&p.learnt); !errors.Is(err, io.EOF) {
		return p, err
	}
	return p, nil
}

// AddLearnt adds values of facts to a conversation's Personal, unless it has ended.
func (db *DB) AddLearnt(ctx context.Context, conversation string, news []mask.Learnt) error {
	err := db.Update(ctx, func(tx *Tx) error {
		var sealed []byte
		err := tx.one(ctx, []any{&sealed}, `UPDATE conversations SET turn = turn WHERE id = $1 RETURNING personal`, conversation)
		if err != nil {
			return err
		}
		p, err := db.unsealPersonal(ctx, sealed)
		if err != nil {
			return err
		}
		p.learnt = mask.Latest(news, p.learnt)
		if sealed, err = db.sealPersonal(ctx, p); err == nil {
			_, err = tx.exec(ctx, `UPDATE conversations SET personal = $2 WHERE id = $1`, conversation, sealed)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
