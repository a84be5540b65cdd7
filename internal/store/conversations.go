package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"porta/internal/mask"
	"porta/internal/policy"
	"porta/internal/token"
)

// Conversation is one person's talk with an assistant.
type Conversation struct {
	// Caller is who its calls come from. Caller.Conversation is its id.
	policy.Caller
	// App is the token that opened it, and Agent and Confirm are its own.
	App, Agent, Confirm token.Hash
	// Personal is the strings that the application gave to mask, and whatever AddLearnt has added.
	Personal *mask.Known
	// Turn counts the turns that the application has started.
	Turn    int64
	Expires time.Time
}

// SealedConversation is a Conversation that is ready to be added.
type SealedConversation struct {
	*Conversation
	personal []byte
}

// SealConversation prepares c, and the strings of its Personal, for AddConversation.
func (db *DB) SealConversation(ctx context.Context, c *Conversation, texts []string) (SealedConversation, error) {
	sealed, err := db.sealPersonal(ctx, personal{given: texts})
	return SealedConversation{c, sealed}, err
}

// AddConversation stores a new conversation.
func (tx *Tx) AddConversation(ctx context.Context, c SealedConversation) error {
	_, err := tx.exec(ctx, `INSERT INTO conversations (id, app, agent, confirm, workspace, account, profile, actor, personal, expires, language)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		c.Caller.Conversation, c.App[:], c.Agent[:], c.Confirm[:], c.Workspace, c.Account, c.Profile, c.Actor, c.personal, c.Expires.UnixMicro(), c.Language)
	return err
}

// Conversation returns a conversation that has not ended or expired, or ErrNotFound.
func (db *DB) Conversation(ctx context.Context, id string) (*Conversation, error) {
	return db.conversation(ctx, `id = $2`, id)
}

// ConversationOf is Conversation for the hash of its agent token or its confirm token.
func (db *DB) ConversationOf(ctx context.Context, hash token.Hash) (*Conversation, error) {
	return db.conversation(ctx, `(agent = $2 OR confirm = $2)`, hash[:])
}

func (db *DB) conversation(ctx context.Context, condition string, value any) (*Conversation, error) {
	var (
		c      Conversation
		sealed []byte
	)
	err := db.one(ctx, []any{
		&c.Conversation,
		tokenHash{&c.App},
		tokenHash{&c.Agent},
		tokenHash{&c.Confirm},
		&c.Workspace,
		&c.Account, &c.Profile, &c.Actor, &sealed,
		instant{&c.Expires},
		&c.Tainted, &c.Turn, &c.Language,
	}, `SELECT id, app, agent, confirm, workspace, account, profile, actor, personal, expires, tainted, turn, language
		FROM conversations WHERE expires > $1 AND `+condition, db.Now().UnixMicro(), value)
	if err != nil {
		return nil, err
	}
	p, err := db.unsealPersonal(ctx, sealed)
	if err != nil {
		return nil, err
	}
	c.Personal = mask.Know(p.given...)
	c.Personal.Remember(p.learnt)
	return &c, nil
}

// OpenConversations counts the conversations that have not ended or expired.
func (db *DB) OpenConversations(ctx context.Context) (open int64, err error) {
	err = db.one(ctx, []any{&open}, `SELECT COUNT(*) FROM conversations WHERE expires > $1`, db.Now().UnixMicro())
	return open, err
}

// EndedAmong returns those of the given conversations that have ended or expired.
func (db *DB) EndedAmong(ctx context.Context, ids []string) (ended []string, err error) {
	const atOnce = 256
	for some := range slices.Chunk(ids, atOnce) {
		var w where
		now, params := w.param(db.Now().UnixMicro()), make([]string, atOnce) // Always as many, so that it is one statement to prepare.
		for i := range params {
			params[i] = w.param(some[i%len(some)])
		}
		open, err := Collect(each(ctx, db.Queries, column[string], `SELECT id FROM conversations WHERE expires > `+now+` AND id IN (`+strings.Join(params, ", ")+`)`, w.args...))
		if err != nil {
			return nil, err
		}
		ended = append(ended, slices.DeleteFunc(slices.Clone(some), func(id string) bool { return slices.Contains(open, id) })...)
	}
	return ended, nil
}

// Taint marks a conversation, for good, as having read untrusted text.
func (tx *Tx) Taint(ctx context.Context, conversation string) error {
	_, err := tx.exec(ctx, `UPDATE conversations SET tainted = TRUE WHERE id = $1`, conversation)
	return err
}

// StartTurn begins a conversation's next turn, with no call counted, and returns its number or ErrNotFound.
func (tx *Tx) StartTurn(ctx context.Context, conversation string, expires time.Time) (turn int64, err error) {
	err = tx.one(ctx, []any{&turn}, `UPDATE conversations SET turn = turn + 1, calls = 0, expires = $2 WHERE id = $1 RETURNING turn`,
		conversation, expires.UnixMicro())
	return turn, err
}

// CountCall counts a call in a conversation's turn, if that has had fewer than limit.
func (tx *Tx) CountCall(ctx context.Context, conversation string, limit int64) (fits bool, err error) {
	return tx.exec(ctx, `UPDATE conversations SET calls = calls + 1 WHERE id = $1 AND calls < $2`, conversation, limit)
}

// EndConversation deletes a conversation, with its tokens and receipts.
func (tx *Tx) EndConversation(ctx context.Context, id string) error {
	_, err := tx.exec(ctx, `DELETE FROM conversations WHERE id = $1`, id)
	return err
}

// DeleteExpiredConversations works a few at a time, so that no call waits long behind it.
func (db *DB) DeleteExpiredConversations(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = db.Update(ctx, func(tx *Tx) (err error) {
			more, err = tx.exec(ctx, `DELETE FROM conversations WHERE id IN (SELECT id FROM conversations WHERE expires <= $1 LIMIT 64`+db.skipLocked()+`)`,
				db.Now().UnixMicro())
			return err
		})
	}
	return err
}
