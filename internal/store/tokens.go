package store

import (
	"context"
	"time"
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
