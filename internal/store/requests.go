package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"porta/internal/policy"
	"porta/internal/request"
)

const selectRequests = `SELECT id, state, hash, content, size, run, trace_id, approver, note,
	created, expires, ended, approved_hash, executor, result, reason FROM requests`

func scanRequest(rows *sql.Rows) (*request.Request, error) {
	var (
		r               request.Request
		content, reason []byte
		size            int64
	)
	err := rows.Scan(&r.ID, &r.State, &r.Hash, &content, &size, &r.Run, &r.TraceID, &r.Approver, &r.Note,
		instant{&r.Created}, instant{&r.Expires}, instant{&r.Ended}, &r.ApprovedHash, &r.Executor, &r.Result, &reason)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &r.Content); err != nil {
		// It stays listed and can be denied. It cannot execute, since it no longer has its hash.
		r.Content = request.Content{Plan: request.Plan{Sentence: "This request is damaged."}}
	}
	if size == 0 {
		r.Args = nil
	}
	r.Reason = string(reason)
	return &r, nil
}

// Request returns one request, without the bytes of its files.
func (q Queries) Request(ctx context.Context, id string) (*request.Request, error) {
	return first(each(ctx, q, scanRequest, selectRequests+` WHERE id = $1`, id))
}

// LoadFiles fills in the bytes of r's files.
func (q Queries) LoadFiles(ctx context.Context, r *request.Request) error {
	for i, f := range r.Files {
		err := q.one(ctx, []any{&r.Files[i].Data}, `SELECT data FROM request_files WHERE request = $1 AND name = $2`,
			r.ID, f.Name)
		if err != nil {
			return fmt.Errorf("reading the file %q of request %s: %w", f.Name, r.ID, err)
		}
	}
	return nil
}

// RequestFilter selects requests. What is left unset selects all.
type RequestFilter struct {
	ID, Workspace, Run, Key, Conversation string
	Approver                              policy.Approver
	States                                []request.State
	EndedSince                            time.Time
	ExpiresBy                             time.Time
	Account                               string
	// Kept leaves out those whose exact content has been erased.
	Kept bool
	// After selects those that come later in the stream than this one.
	After *request.Request
}

// Requests streams requests, oldest first, without the bytes of their files.
func (q Queries) Requests(ctx context.Context, f RequestFilter) iter.Seq2[*request.Request, error] {
	w := f.where()
	return each(ctx, q, scanRequest, selectRequests+w.String()+` ORDER BY created, id`, w.args...)
}

func (f RequestFilter) where() *where {
	w := new(where)
	w.equal("id", f.ID)
	w.narrow("workspace", f.Workspace, f.States != nil || f.Kept)
	w.equal("run", f.Run)
	w.equal("subject_key", f.Key)
	w.equal("conversation", f.Conversation)
	w.equal("approver", string(f.Approver))
	w.equal("account", f.Account)
	w.since("ended", f.EndedSince)
	if f.Kept {
		w.terms = append(w.terms, "size > 0")
	}
	if f.After != nil {
		w.terms = append(w.terms, "(created, id) > ("+w.param(f.After.Created.UnixMicro())+", "+w.param(f.After.ID)+")")
	}
	if !f.ExpiresBy.IsZero() {
		w.terms = append(w.terms, "expires <= "+w.param(f.ExpiresBy.UnixMicro()))
	}
	if len(f.States) > 0 {
		w.terms = append(w.terms, "state IN "+list(w, f.States))
	}
	return w
}

// Abridged is Collect for requests that may be many and large. See request.Request.Abridge.
func Abridged(requests iter.Seq2[*request.Request, error]) ([]*request.Request, error) {
	all := []*request.Request{}
	for r, err := range requests {
		if err != nil {
			return nil, err
		}
		all = append(all, r.Abridge())
	}
	return all, nil
}

// WaitingRequests counts the requests that wait in a workspace or, given none, in all.
func (q Queries) WaitingRequests(ctx context.Context, workspace string) (waiting int64, err error) {
	err = q.one(ctx, []any{&waiting}, `SELECT COUNT(*) FROM requests WHERE state = 'waiting' AND $1 IN ('', workspace)`, workspace)
	return waiting, err
}

// Precedent returns the newest request with the given hash that may have had its effect or, failing that, was denied.
func (q Queries) Precedent(ctx context.Context, hash string) (*request.Request, error) {
	return first(each(ctx, q, scanRequest, selectRequests+` WHERE hash = $1
		AND state IN ('running', 'done', 'unknown', 'denied') ORDER BY state = 'denied', created DESC LIMIT 1`, hash))
}

// OpenRequest returns the one request with the given hash that is waiting or approved or, if another
// transaction has moved it on since AddRequest met it, that request as it now stands.
func (q Queries) OpenRequest(ctx context.Context, hash string) (*request.Request, error) {
	r, err := first(each(ctx, q, scanRequest, selectRequests+` WHERE hash = $1 AND state IN ('waiting', 'approved')`, hash))
	if errors.Is(err, ErrNotFound) {
		return first(each(ctx, q, scanRequest, selectRequests+` WHERE hash = $1 ORDER BY created DESC LIMIT 1`, hash))
	}
	return r, err
}

// Backlog returns, of the requests that a call's account has put to people, how many for its tool are open, and how many bytes of all are kept.
func (q Queries) Backlog(ctx context.Context, call request.Call) (open, bytes int64, err error) {
	err = q.one(ctx, []any{&open, &bytes}, `SELECT COUNT(CASE WHEN ended = 0 AND tool = $3 THEN 1 END), CAST(COALESCE(SUM(size), 0) AS BIGINT)
		FROM requests WHERE size > 0 AND approver <> '' AND workspace = $1 AND account = $2`, call.Caller.Workspace, call.Caller.Account, call.Tool)
	return open, bytes, err
}

// AddRequest stores r, whose content is frozen, unless one with its hash is already waiting or approved.
func (tx *Tx) AddRequest(ctx context.Context, r *request.Request, frozen []byte) (added bool, err error) {
	added, err = tx.exec(ctx, `INSERT INTO requests
		(id, state, hash, content, size, workspace, run, account, conversation, trace_id,
		subject_key, approver, note, created, expires, executor, tool)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
		ON CONFLICT (hash) WHERE state IN ('waiting', 'approved') DO NOTHING`,
		r.ID, r.State, r.Hash, frozen, int64(len(frozen))+r.FileBytes(), r.Caller.Workspace, r.Run,
		r.Caller.Account, r.Caller.Conversation, r.TraceID,
		r.Key, r.Approver, r.Note, r.Created.UnixMicro(), r.Expires.UnixMicro(), r.Executor, r.Tool)
	if !added {
		return false, err
	}
	for _, f := range r.Files {
		if _, err := tx.exec(ctx, `INSERT INTO request_files VALUES ($1, $2, $3)`, r.ID, f.Name, f.Data); err != nil {
			return false, err
		}
	}
	return true, nil
}

// ErrMoved says that a request was no longer in the state that a change started from.
var ErrMoved = errors.New("the request has moved on")

// MoveRequest stores r's new state and outcome, if the stored request is still in the state from.
// Of any number of concurrent moves from one state, one succeeds and the rest get ErrMoved.
func (tx *Tx) MoveRequest(ctx context.Context, r *request.Request, from request.State) error {
	var ended int64
	if r.State.Ended() {
		ended = r.Ended.UnixMicro()
	}
	moved, err := tx.exec(ctx, `UPDATE requests
		SET state = $3, ended = $4, approved_hash = $5, executor = $6, result = $7, reason = $8
		WHERE id = $1 AND state = $2`,
		r.ID, from, r.State, ended, r.ApprovedHash, r.Executor, r.Result, []byte(r.Reason))
	if err == nil && !moved {
		return ErrMoved
	}
	return err
}

// EraseRequests drops the exact content of the requests that ended before a time, but for those that another is erasing.
func (db *DB) EraseRequests(ctx context.Context, among RequestFilter, before time.Time) error {
	w := among.where()
	w.terms = append(w.terms, "size > 0 AND ended > 0 AND ended < "+w.param(before.UnixMicro()))
	due := selectRequests + w.String() + ` LIMIT 64`
	batch, err := Abridged(each(ctx, db.Queries, scanRequest, due, w.args...)) // Mostly there are none, and no transaction is needed.
	for err == nil && len(batch) > 0 {
		err = db.Update(ctx, func(tx *Tx) (err error) {
			batch, err = Abridged(each(ctx, tx.Queries, scanRequest, due+db.skipLocked(), w.args...))
			for i := 0; i < len(batch) && err == nil; i++ {
				err = tx.erase(ctx, batch[i])
			}
			return err
		})
	}
	return err
}

func (tx *Tx) erase(ctx context.Context, r *request.Request) error {
	remains, err := r.Remains().Freeze()
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM request_files WHERE request = $1`, r.ID); err != nil {
		return err
	}
	_, err = tx.exec(ctx, `UPDATE requests SET content = $2, size = 0, result = NULL WHERE id = $1`, r.ID, remains)
	return err
}
