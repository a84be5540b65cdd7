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
