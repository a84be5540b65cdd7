package store

import (
	"context"
	"database/sql"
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

// tokenLanes is how many rows share an hour, so that replies which end together seldom wait for each other.
const tokenLanes = 16

// NoteTokens adds to the history of token use, which names no account and limits nothing.
func (tx *Tx) NoteTokens(ctx context.Context, source TokenSource, at time.Time, tokens int64) error {
	_, err := tx.exec(ctx, `INSERT INTO token_use VALUES ($1, $2, $3, $4)
		ON CONFLICT (source, hour, lane) DO UPDATE SET tokens = token_use.tokens + excluded.tokens`,
		source, hourOf(at), rand.IntN(tokenLanes), tokens) //nolint:gosec // Any lane will do.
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
