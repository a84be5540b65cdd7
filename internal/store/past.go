package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"porta/internal/phrase"
	"porta/internal/policy"
	"porta/internal/request"
)

// maxSaid is how many bytes of digests a conversation keeps: those of its last ten thousand words or so.
const maxSaid = 128 << 10

// saidKey differs by conversation, so that no word can be followed from one to the next.
func (db *DB) saidKey(ctx context.Context, conversation string) ([]byte, error) {
	key, err := db.Key(ctx, "said")
	return slices.Concat(key, []byte(conversation)), err
}

// DigestMessage returns a message of the person's as AddSaid takes it.
func (db *DB) DigestMessage(ctx context.Context, conversation, message string) (phrase.Digests, error) {
	key, err := db.saidKey(ctx, conversation)
	if err != nil {
		return nil, err
	}
	return phrase.Digest(key, message), nil
}

// AddSaid keeps a message. StartTurn must have locked the conversation.
func (tx *Tx) AddSaid(ctx context.Context, caller policy.Caller, message phrase.Digests) error {
	said, err := tx.said(ctx, caller.Conversation)
	if err != nil {
		return err
	}
	_, err = tx.exec(ctx, `INSERT INTO said VALUES ($1, $2, $3) ON CONFLICT (conversation) DO UPDATE SET digests = excluded.digests`,
		caller.Conversation, caller.Account, []byte(said.Then(message).Last(maxSaid)))
	return err
}

func (q Queries) said(ctx context.Context, conversation string) (phrase.Digests, error) {
	var digests []byte
	err := q.one(ctx, []any{&digests}, `SELECT digests FROM said WHERE conversation = $1`, conversation)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return digests, err
}

func placeOf(call request.Call) string {
	if call.Caller.Conversation != "" {
		return ""
	}
	return cmp.Or(call.Run, call.Caller.Workspace)
}

func (q Queries) called(ctx context.Context, call request.Call) ([]string, error) {
	tools, err := Collect(each(ctx, q, column[string],
		`SELECT tool FROM tools_called WHERE conversation = $1 AND place = $2`, call.Caller.Conversation, placeOf(call)))
	slices.Sort(tools)
	return tools, err
}

// AddCalled notes, durably, that a caller has used a tool. Only the first time does it write.
func (db *DB) AddCalled(ctx context.Context, call request.Call) error {
	if tools, err := db.called(ctx, call); err != nil || slices.Contains(tools, call.Tool) {
		return err
	}
	return db.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `INSERT INTO tools_called VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			call.Caller.Conversation, placeOf(call), call.Caller.Account, call.Tool)
		return err
	})
}

// Past returns the needed parts of what came before a call.
func (db *DB) Past(ctx context.Context, call request.Call, needed policy.Recall) (past *policy.Past, err error) {
	past = new(policy.Past)
	if conversation := call.Caller.Conversation; needed.Said && conversation != "" {
		if past.Key, err = db.saidKey(ctx, conversation); err == nil {
			past.Said, err = db.said(ctx, conversation)
		}
	}
	if needed.Called && err == nil {
		past.Called, err = db.called(ctx, call)
	}
	return past, err
}

// DeleteEndedPasts deletes the past of each conversation that has ended, once none of its requests can be decided again.
func (db *DB) DeleteEndedPasts(ctx context.Context) error {
	return db.Update(ctx, func(tx *Tx) error {
		for _, table := range []string{"said", "tools_called"} {
			_, err := tx.exec(ctx, `DELETE FROM `+table+` AS past WHERE past.conversation <> ''
				AND NOT EXISTS (SELECT 1 FROM conversations WHERE id = past.conversation)
				AND NOT EXISTS (SELECT 1 FROM requests AS r WHERE r.conversation = past.conversation AND r.conversation <> '' AND r.size > 0)`)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
