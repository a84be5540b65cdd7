package store

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"math/rand/v2"
	"time"
)

// TokenSource says on whose behalf a model was asked.
type TokenSource string

// The sources.
const (
	ByRuns          TokenSource = "runs"
	ByConversations TokenSource = "conversations"
)

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// SpendTokens counts tokens against a spender of runs, such as a workspace.
func (tx *Tx) SpendTokens(ctx context.Context, spender string, at time.Time, tokens int64) error {
	_, err := tx.exec(ctx, `INSERT INTO tokens_spent VALUES ($1, $2, $3)
		ON CONFLICT (spender, minute) DO UPDATE SET tokens = tokens_spent.tokens + excluded.tokens`,
		spender, minuteOf(at), tokens)
	if err != nil {
		return err
	}
	return tx.NoteTokens(ctx, ByRuns, at, tokens)
}

// TokensSpent returns what a spender has used since the start of the given minute.
func (q Queries) TokensSpent(ctx context.Context, spender string, since time.Time) (tokens int64, err error) {
	err = q.one(ctx, []any{&tokens}, `SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT) FROM tokens_spent
		WHERE spender = $1 AND minute >= $2`, spender, minuteOf(since))
	return tokens, err
}

// NoteTokens adds to the history of token use, which names no account and limits nothing.
// On PostgreSQL it takes any of the hour's rows that is free, or starts another, so that nobody waits.
func (tx *Tx) NoteTokens(ctx context.Context, source TokenSource, at time.Time, tokens int64) error {
	var lane int64
	if tx.db.Shared() {
		err := tx.one(ctx, []any{&lane}, `SELECT lane FROM token_use WHERE source = $1 AND hour = $2 LIMIT 1 FOR UPDATE SKIP LOCKED`, source, hourOf(at))
		if errors.Is(err, ErrNotFound) {
			lane = rand.Int64() //nolint:gosec // Any new lane will do.
		} else if err != nil {
			return err
		}
	}
	_, err := tx.exec(ctx, `INSERT INTO token_use VALUES ($1, $2, $3, $4)
		ON CONFLICT (source, hour, lane) DO UPDATE SET tokens = token_use.tokens + excluded.tokens`,
		source, hourOf(at), lane, tokens)
	return err
}

func hourOf(t time.Time) int64 { return minuteOf(t) / 60 }

// TokenUse is the tokens of the hour that starts at a time.
type TokenUse struct {
	Hour   time.Time
	Tokens int64
}

// TokenUse streams the hours in which a source used tokens, from the one that holds since.
func (q Queries) TokenUse(ctx context.Context, source TokenSource, since time.Time) iter.Seq2[TokenUse, error] {
	return each(ctx, q, func(rows *sql.Rows) (use TokenUse, err error) {
		var hour int64
		err = rows.Scan(&hour, &use.Tokens)
		use.Hour = time.Unix(hour*60*60, 0)
		return use, err
	}, `SELECT hour, CAST(SUM(tokens) AS BIGINT) FROM token_use WHERE source = $1 AND hour >= $2 GROUP BY hour`, source, hourOf(since))
}
