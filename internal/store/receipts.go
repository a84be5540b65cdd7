package store

import (
	"context"
	"time"
)

// CallID is the id that a conversation's agent gave one of its calls.
type CallID struct{ Conversation, Call string }

// Receipt is what is kept of a call, so that repeating it repeats nothing.
type Receipt struct {
	// TraceID is that of the first attempt, and Alive is when it last showed life.
	TraceID string
	Alive   time.Time
	// Reply is nil until the first attempt has one.
	Reply []byte
}

// ClaimCall reports whether this attempt is the first with its id. Of any number, one is.
func (db *DB) ClaimCall(ctx context.Context, id CallID, traceID string) (isFirst bool, err error) {
	err = db.Update(ctx, func(tx *Tx) (err error) {
		isFirst, err = tx.exec(ctx, `INSERT INTO receipts VALUES ($1, $2, $3, $4, NULL) ON CONFLICT (conversation, call) DO NOTHING`,
			id.Conversation, id.Call, traceID, time.Now().UnixMicro())
		return err
	})
	return isFirst, err
}

// RenewClaim shows that a call's first attempt is still at work.
func (db *DB) RenewClaim(ctx context.Context, id CallID) error {
	return db.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `UPDATE receipts SET alive = $3 WHERE conversation = $1 AND call = $2`, id.Conversation, id.Call, time.Now().UnixMicro())
		return err
	})
}

// KeepReply stores the reply to a call's first attempt.
func (db *DB) KeepReply(ctx context.Context, id CallID, reply []byte) error {
	sealed, err := db.seal(ctx, reply)
	if err != nil {
		return err
	}
	return db.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `UPDATE receipts SET reply = $3 WHERE conversation = $1 AND call = $2`, id.Conversation, id.Call, sealed)
		return err
	})
}

// Receipt returns what is kept of a call, or ErrNotFound.
func (db *DB) Receipt(ctx context.Context, id CallID) (r Receipt, err error) {
	err = db.one(ctx, []any{&r.TraceID, instant{&r.Alive}, &r.Reply},
		`SELECT trace_id, alive, reply FROM receipts WHERE conversation = $1 AND call = $2`, id.Conversation, id.Call)
	if err == nil && r.Reply != nil {
		r.Reply, err = db.unseal(ctx, r.Reply)
	}
	return r, err
}
