package store

import (
	"context"
	"database/sql"
	"iter"

	"porta/internal/policy"
	"porta/internal/request"
)

// Inbox selects among the requests that were put to people. What is left unset selects all.
type Inbox struct {
	Workspace, Run, Account, Tool string
	// Approvers, unless it is nil, selects those that were put to one of them.
	Approvers []policy.Approver
}

func (in Inbox) where(condition string) *where {
	w := &where{terms: []string{condition}}
	w.equal("workspace || ''", in.Workspace) // Not by its index, which holds all the calls that nobody was asked about.
	w.equal("run", in.Run)
	w.equal("account", in.Account)
	w.equal("tool", in.Tool)
	if in.Approvers != nil {
		w.terms = append(w.terms, "approver IN "+list(w, in.Approvers))
	}
	return w
}

// Position is a request's place in a stream: the time by which that is ordered, and its id. The zero Position is the start.
type Position struct {
	Micros int64
	ID     string
}

// These spell out their indexes' conditions.
const (
	isWaiting  = `state = 'waiting' AND approver <> ''`
	isAnswered = `ended > 0 AND approver <> ''`
)

// Waiting streams up to limit of the requests that wait, oldest first, starting after a position.
func (q Queries) Waiting(ctx context.Context, in Inbox, after Position, limit int) iter.Seq2[*request.Request, error] {
	w := in.where(isWaiting)
	if after.ID != "" {
		w.terms = append(w.terms, "(created, id) > ("+w.param(after.Micros)+", "+w.param(after.ID)+")")
	}
	return each(ctx, q, scanRequest, selectRequests+w.String()+` ORDER BY created, id LIMIT `+w.param(limit), w.args...)
}

// CountWaiting counts the requests that wait. Its mark changes when one comes and another goes.
func (q Queries) CountWaiting(ctx context.Context, in Inbox) (count, mark int64, err error) {
	w := in.where(isWaiting)
	err = q.one(ctx, []any{&count, &mark}, `SELECT COUNT(*), CAST(COALESCE(SUM(created % 1000000007), 0) AS BIGINT) FROM requests`+w.String(), w.args...)
	return count, mark, err
}

// A Pile is the requests of one account in one workspace that wait for one tool.
type Pile struct {
	Workspace, Account, Tool string
	Count                    int64
	// Sample is the id of one of them.
	Sample string
}

// Piles returns up to limit piles, the smallest first, since those are what a flood would bury.
func (q Queries) Piles(ctx context.Context, in Inbox, limit int) ([]Pile, error) {
	w := in.where(isWaiting)
	query := `SELECT workspace, account, tool, COUNT(*), MIN(id) FROM requests` + w.String() +
		` GROUP BY workspace, account, tool ORDER BY COUNT(*), MIN(created) LIMIT ` + w.param(limit)
	return Collect(each(ctx, q, func(rows *sql.Rows) (p Pile, err error) {
		err = rows.Scan(&p.Workspace, &p.Account, &p.Tool, &p.Count, &p.Sample)
		return p, err
	}, query, w.args...))
}

// Unsettled streams up to limit of the requests that are approved and held, running, or of unknown outcome, oldest first.
func (q Queries) Unsettled(ctx context.Context, in Inbox, limit int) iter.Seq2[*request.Request, error] {
	w := in.where(`state IN ('approved', 'running', 'unknown') AND (approver <> '' OR state = 'unknown')`)
	return each(ctx, q, scanRequest, selectRequests+w.String()+` ORDER BY created, id LIMIT `+w.param(limit), w.args...)
}

// Answered streams up to limit of the requests that have ended, the latest first, starting after a position.
func (q Queries) Answered(ctx context.Context, in Inbox, after Position, limit int) iter.Seq2[*request.Request, error] {
	w := in.where(isAnswered)
	if after.ID != "" {
		w.terms = append(w.terms, "(ended, id) < ("+w.param(after.Micros)+", "+w.param(after.ID)+")")
	}
	return each(ctx, q, scanRequest, selectRequests+w.String()+` ORDER BY ended DESC, id DESC LIMIT `+w.param(limit), w.args...)
}

// KnowsDestination reports whether a request to the destination with this digest has been approved.
func (q Queries) KnowsDestination(ctx context.Context, digest string) (known bool, err error) {
	err = q.one(ctx, []any{&known}, `SELECT EXISTS (SELECT 1 FROM destinations WHERE digest = $1)`, digest)
	return known, err
}

// AddDestinations notes that a request of an account's, to these destinations, is approved.
func (tx *Tx) AddDestinations(ctx context.Context, account string, digests []string) error {
	for _, digest := range digests {
		if _, err := tx.exec(ctx, `INSERT INTO destinations VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, account); err != nil {
			return err
		}
	}
	return nil
}
