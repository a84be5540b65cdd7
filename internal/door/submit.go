package door

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
)

// Refusal says that a call was refused, and that the log has it.
type Refusal struct {
	Tool string
	Rule string
	Err  error
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s was refused: %v", r.Tool, r.Err) }
func (r *Refusal) Unwrap() error { return r.Err }

// Submit decides a call. It returns a *Refusal, or a request that waits, or one
// that was allowed and has ended; an allowed read has no id. Asking again for
// what already waits returns that request.
func (d *Door) Submit(ctx context.Context, tool Tool, call request.Call) (*request.Request, error) {
	j, refusal := judge(ctx, tool, call)
	if refusal != nil {
		return nil, d.Refuse(ctx, call, refusal.Rule, refusal.Err)
	}
	now := d.now()
	r := &request.Request{
		Content: j.content, Hash: request.Digest(j.frozen), Approver: j.Approver,
		State: request.Waiting, Created: now, Expires: now.Add(cmp.Or(j.rule.Expires, DefaultExpiry)),
	}
	if j.Verdict == policy.Ask {
		return d.queue(ctx, r, j)
	}
	if err := d.Catalog.InForce(call.Caller); err != nil {
		return nil, d.Refuse(ctx, call, "trust", err)
	}
	if r.Effect == policy.Read {
		return d.read(ctx, tool, r, j)
	}
	r.State, r.ApprovedHash = request.Approved, r.Hash
	r, err := d.queue(ctx, r, j)
	if err != nil || r.State == request.Waiting {
		return r, err
	}
	return r, d.spend(ctx, tool, r)
}

// Refuse records that a call was refused under a rule, and returns the *Refusal.
func (d *Door) Refuse(ctx context.Context, call request.Call, rule string, cause error) error {
	event := callEvent(audit.CallRefused, call)
	event.Decision, event.Rule, event.Detail = policy.Refuse, rule, cause.Error()
	return errors.Join(&Refusal{Tool: call.Tool, Rule: rule, Err: cause}, d.DB.Record(ctx, event))
}

// Retry makes a fresh request from one that has ended.
func (d *Door) Retry(ctx context.Context, id string) (*request.Request, error) {
	old, err := d.load(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !old.State.Ended():
		return nil, hint.With(&StateError{old}, "only a request that has ended can be made again")
	case old.Erased() || !old.Intact():
		return nil, hint.With(fmt.Errorf("the content of request %s is no longer kept as it was made", id), "make the call again")
	}
	tool, err := d.find(ctx, old)
	if err != nil {
		return nil, err
	}
	old.Caller.Tainted = true
	return d.Submit(ctx, tool, old.Call)
}

// Try decides a call as Submit would, and records and executes nothing.
func Try(ctx context.Context, tool Tool, call request.Call) policy.Decision {
	j, refusal := judge(ctx, tool, call)
	if refusal != nil {
		return policy.Decision{Verdict: policy.Refuse, Rule: refusal.Rule, Reason: refusal.Err.Error()}
	}
	return j.Decision
}

// judgement is a call that was not refused.
type judgement struct {
	policy.Decision
	rule    policy.Rule
	content request.Content
	frozen  []byte
}

func judge(ctx context.Context, tool Tool, call request.Call) (j judgement, refusal *Refusal) {
	plan, rule, err := tool.Plan(ctx, call)
	if err != nil {
		return j, &Refusal{call.Tool, "arguments", err}
	}
	j.rule, j.content = rule, request.Content{Call: call, Plan: plan, Effect: cmp.Or(rule.Effect, policy.Irreversible)}
	if j.frozen, err = j.content.Freeze(); err != nil {
		return j, &Refusal{call.Tool, "arguments", err}
	}
	in := policy.Input{Caller: call.Caller}
	decoder := json.NewDecoder(bytes.NewReader(call.Args))
	decoder.UseNumber() // Keeps whole numbers whole, and exact.
	if err := decoder.Decode(&in.Args); err != nil {
		return j, &Refusal{call.Tool, "arguments", err}
	}
	if j.Decision = policy.Decide(rule, in); j.Verdict != policy.Ask && j.Verdict != policy.Allow {
		return j, &Refusal{call.Tool, j.Rule, errors.New(j.Reason)}
	}
	return j, nil
}

func (j judgement) explain(event audit.Event) audit.Event {
	event.Decision, event.Rule, event.Detail = j.Verdict, j.Rule, j.Reason
	return event
}

// read executes a call that changes nothing, and so needs a line in the log but no request.
func (d *Door) read(ctx context.Context, tool Tool, r *request.Request, j judgement) (*request.Request, error) {
	event := j.explain(callEvent(audit.CallAllowed, r.Call))
	event.Subject = r.Hash
	if err := d.DB.Record(ctx, event); err != nil {
		return nil, err
	}
	end := execute(ctx, tool, r)
	r.State, r.Result, r.Reason = end.to, end.result, end.reason
	return r, nil
}

var errBacklog = hint.With(
	fmt.Errorf("this workspace has reached its limit of %d open requests, or %d GiB of their content", maxOpenRequests, maxKeptBytes>>30),
	"carry on with other work until the owner has answered")

// queue stores r, or returns the open request that asks the same.
func (d *Door) queue(ctx context.Context, r *request.Request, j judgement) (*request.Request, error) {
	if err := d.Settle(ctx); err != nil {
		return nil, err
	}
	r.ID = state.NewID()
	err := d.DB.Update(ctx, func(tx *store.Tx) error {
		switch earlier, err := tx.Precedent(ctx, r.Hash); {
		case err == nil:
			r.Note = earlier.AsPrecedent()
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		added, err := tx.AddRequest(ctx, r, j.frozen)
		if err != nil {
			return err
		}
		if !added {
			r, err = tx.OpenRequest(ctx, r.Hash)
			return err
		}
		if err := d.supersede(ctx, tx, r); err != nil {
			return err
		}
		open, kept, err := tx.Backlog(ctx, r.Caller.Workspace)
		if err != nil {
			return err
		}
		if open > maxOpenRequests || kept > maxKeptBytes {
			return errBacklog
		}
		return tx.Record(ctx, j.explain(stateEvent(r)))
	})
	if errors.Is(err, errBacklog) {
		return nil, d.Refuse(ctx, j.content.Call, "limit", err)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (d *Door) supersede(ctx context.Context, tx *store.Tx, newer *request.Request) error {
	if newer.Key == "" {
		return nil
	}
	waiting, err := store.Collect(tx.Requests(ctx, store.RequestFilter{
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
