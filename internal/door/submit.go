package door

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
)

// errRefused ends a transaction whose judgement has turned into a refusal.
var errRefused = errors.New("refused")

// Submit decides a call. It returns a *Refusal, or a request that waits, or one
// that was allowed and has ended; an allowed read has no id. Asking again for
// what already waits returns that request. After any other error, a request is
// returned only if its effect was started.
func (d *Door) Submit(ctx context.Context, tool Tool, call request.Call) (r *request.Request, err error) {
	if call.TraceID == "" {
		call.TraceID = audit.NewTraceID()
	}
	if err := d.Admit(ctx, call); err != nil {
		return nil, err
	}
	if err := d.Recall(ctx, tool, &call); err != nil {
		return nil, err
	}
	j := judge(ctx, tool, call)
	if j.logged, err = d.describe(ctx, call); err != nil {
		return nil, err
	}
	switch {
	case j.Verdict == policy.Allow || j.observed():
		r, err = d.allow(ctx, tool, &j)
	case j.Verdict == policy.Ask:
		r, err = d.queue(ctx, &j)
	default:
		err = errRefused
	}
	if errors.Is(err, errRefused) {
		return nil, errors.Join(j.refusal(), d.note(ctx, audit.CallRefused, &j))
	}
	if r != nil {
		r.Rule = j.Rule
	}
	return r, err
}

// Refuse records that a call was refused before it reached a tool, and returns the *Refusal.
func (d *Door) Refuse(ctx context.Context, call request.Call, rule string, cause error) (err error) {
	j := judgement{content: request.Content{Call: call}}
	j.refuse(rule, cause)
	if !d.admits(ctx, call) {
		err = d.fold(ctx, call)
	} else if j.logged, err = d.describe(ctx, call); err == nil {
		err = d.note(ctx, audit.CallRefused, &j)
	}
	return errors.Join(j.refusal(), err)
}

// Pass records a read that is of no tool, and that the caller's profile lists. After an error it must not happen.
func (d *Door) Pass(ctx context.Context, call request.Call) (err error) {
	if err := d.Admit(ctx, call); err != nil {
		return err
	}
	j := judgement{content: request.Content{Call: call}}
	j.Verdict, j.Rule = policy.Allow, "profile"
	if j.logged, err = d.describe(ctx, call); err == nil {
		err = d.Catalog.InForce(call.Caller)
	}
	if err != nil {
		return err
	}
	return d.note(ctx, audit.CallAllowed, &j)
}

func (j *judgement) observed() bool { return j.rule.Observe && j.content.Effect != policy.Delete }

// allow executes a call that nobody has to be asked about.
func (d *Door) allow(ctx context.Context, tool Tool, j *judgement) (*request.Request, error) {
	if err := d.Catalog.InForce(j.content.Caller); err != nil {
		j.refuse("trust", err)
		return nil, errRefused
	}
	kind := audit.CallAllowed
	if j.observed() {
		kind = audit.CallObserved
	}
	if j.content.Effect == policy.Read {
		return d.read(ctx, tool, j, kind)
	}
	r, frozen, err := d.newRequest(j)
	if err != nil {
		return nil, err
	}
	r.Approver = ""
	return d.spend(ctx, tool, r, func(tx *store.Tx) error {
		if err := d.charge(ctx, tx, j); err != nil {
			return err
		}
		r.State = request.Running
		if _, err := tx.AddRequest(ctx, r, frozen); err != nil {
			return err
		}
		d.Stored(r.Call, len(frozen)+int(r.FileBytes())) // What is put to a person is bounded by maxKeptBytes instead.
		event := audit.OfState(r)
		event.Kind = kind
		return tx.Record(ctx, j.explain(event))
	})
}

// read executes a call that changes nothing, and so needs a line in the log but no request.
func (d *Door) read(ctx context.Context, tool Tool, j *judgement, kind audit.Kind) (*request.Request, error) {
	if err := d.chargeRead(ctx, j); err != nil {
		return nil, err
	}
	if err := d.note(ctx, kind, j); err != nil {
		return nil, err
	}
	r := &request.Request{Content: j.content, Created: d.now()}
	end := d.execute(ctx, tool, r)
	r.State, r.Result, r.Reason = end.to, end.result, end.reason
	return r, nil
}

func (d *Door) newRequest(j *judgement) (r *request.Request, frozen []byte, err error) {
	frozen, err = j.content.Freeze()
	expiry := DefaultExpiry
	if j.Approver == policy.Customer {
		expiry = CustomerExpiry
	}
	content, now := j.content, d.now()
	content.Caller.Past = nil // It is read afresh whenever the request is decided again.
	return &request.Request{
		ID: state.NewID(), Content: content, Hash: request.Digest(frozen), Approver: j.Approver,
		State: request.Waiting, Created: now, Expires: now.Add(cmp.Or(j.rule.Expires, expiry)),
	}, frozen, err
}

// queue stores a call as a waiting request, or returns the open one that asks the same.
func (d *Door) queue(ctx context.Context, j *judgement) (*request.Request, error) {
	r, frozen, err := d.newRequest(j)
	if err == nil {
		err = d.SettleFor(ctx, store.RequestFilter{Account: r.Caller.Account})
	}
	if err != nil {
		return nil, err
	}
	if d.Remark != nil {
		r.Note = d.Remark(r.Call)
	}
	id := r.ID
	err = d.DB.Update(ctx, func(tx *store.Tx) error {
		// Requests for one subject, or else of one account, are queued in turn, so that each sees the last.
		if err := tx.Exclude(ctx, cmp.Or(r.Key, store.OfAccount("queue", r.Caller.Account))); err != nil {
			return err
		}
		if _, err := d.fits(ctx, tx, j); err != nil {
			return err
		}
		switch earlier, err := tx.Precedent(ctx, r.Hash); {
		case err == nil:
			r.Note = strings.TrimSpace(earlier.AsPrecedent() + " " + r.Note)
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		switch added, err := tx.AddRequest(ctx, r, frozen); {
		case err != nil:
			return err
		case !added:
			r, err = tx.OpenRequest(ctx, r.Hash)
			return err
		}
		if err := d.supersede(ctx, tx, r); err != nil {
			return err
		}
		if err := checkBacklog(ctx, tx, j); err != nil {
			return err
		}
		return tx.Record(ctx, j.explain(audit.OfState(r)))
	})
	if err == nil {
		return r, nil
	}
	if !errors.Is(err, errRefused) { // It may be stored all the same, and a person would be asked about what the agent thinks refused.
		if kept, unread := d.DB.Request(context.WithoutCancel(ctx), id); unread == nil {
			return kept, nil
		}
	}
	return nil, err
}

func checkBacklog(ctx context.Context, tx *store.Tx, j *judgement) error {
	open, kept, err := tx.Backlog(ctx, j.content.Call)
	if err != nil || open <= maxOpenRequests && kept <= maxKeptBytes {
		return err
	}
	j.refuse("limit", hint.With(
		fmt.Errorf("it would pass the limit of %d open requests for one tool, or of %d GiB of requests kept", maxOpenRequests, maxKeptBytes>>30),
		"carry on with other work until some are answered"))
	return errRefused
}

func (d *Door) supersede(ctx context.Context, tx *store.Tx, newer *request.Request) error {
	if newer.Key == "" {
		return nil
	}
	waiting, err := store.Abridged(tx.Requests(ctx, store.RequestFilter{
		Workspace: newer.Caller.Workspace, Key: newer.Key, States: []request.State{request.Waiting},
	}))
	if err != nil {
		return err
	}
	for _, older := range waiting {
		if older.ID == newer.ID {
			continue
		}
		err := d.moveIn(ctx, tx, older, change{to: request.Cancelled, reason: "superseded by request " + newer.ID})
		if err != nil && !errors.Is(err, store.ErrMoved) {
			return err
		}
	}
	return nil
}
