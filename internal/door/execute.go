package door

import (
	"context"
	"errors"
	"fmt"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

// Execute spends a request's approval and has its effect. With a nil error the
// request has ended: done, failed or unknown. However many processes try, and
// whenever one dies, the effect starts at most once.
func (d *Door) Execute(ctx context.Context, id string) (*request.Request, error) {
	r, err := d.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.State != request.Approved {
		return nil, &StateError{r}
	}
	return d.executeHeld(ctx, r)
}

func (d *Door) executeHeld(ctx context.Context, r *request.Request) (*request.Request, error) {
	if r.ApprovedHash != r.Hash {
		return nil, d.cancel(ctx, r, altered)
	}
	tool, j, err := d.check(ctx, r, true)
	if err != nil {
		return nil, err
	}
	return d.executeChecked(ctx, tool, r, j)
}

// executeChecked executes an approved request that has just been judged as j.
func (d *Door) executeChecked(ctx context.Context, tool Tool, r *request.Request, j *judgement) (*request.Request, error) {
	ended, err := d.spend(ctx, tool, r, func(tx *store.Tx) error {
		if err := d.charge(ctx, tx, j); err != nil {
			return err
		}
		return d.moveIn(ctx, tx, r, change{to: request.Running})
	})
	if errors.Is(err, errRefused) {
		if alert, reached := audit.Reached(j.explain(audit.OfState(r))); reached {
			if err := d.DB.Alert(ctx, alert); err != nil {
				return nil, err
			}
		}
		return nil, d.cancel(ctx, r, stale+j.Reason)
	}
	return ended, d.ifMoved(ctx, r, err)
}

// Check reports whether r could be approved and, if atOnce, executed now, so that nobody is asked in vain.
func (d *Door) Check(ctx context.Context, r *request.Request, atOnce bool) error {
	if err := d.DB.LoadFiles(ctx, r); err != nil {
		return err
	}
	_, _, err := d.check(ctx, r, atOnce)
	return err
}

const (
	altered = "it was altered after it was made"
	stale   = "it is stale: "
)

func (d *Door) find(ctx context.Context, r *request.Request) (Tool, error) {
	if r.Tool == config.QuestionTool {
		return question{}, nil
	}
	if err := d.Catalog.InForce(r.Caller); err != nil {
		return nil, err
	}
	return d.Catalog.Find(ctx, r.Call)
}

// recheck decides r again, under today's rules and facts. It cancels r as stale
// unless the same person would see the very same thing.
func (d *Door) recheck(ctx context.Context, r *request.Request) (Tool, *judgement, error) {
	if !r.Intact() {
		return nil, nil, d.cancel(ctx, r, altered)
	}
	if r.Tool == config.QuestionTool {
		return nil, nil, notAnAction(r.ID)
	}
	if life := r.Expires.Sub(r.Created); d.now().Before(r.Created.Add(-life)) {
		return nil, nil, d.stop(ctx, r, change{to: request.Expired, reason: "the clock has been set back by more than its life"})
	}
	tool, err := d.find(ctx, r)
	if errors.Is(err, ErrNoTool) {
		return nil, nil, d.cancel(ctx, r, stale+"its tool is no longer offered to its caller")
	}
	if err != nil {
		return nil, nil, err
	}
	r.Caller.Tainted = true // It may have become so since, and an approval is no less good for it.
	call := r.Call
	if err := d.Recall(ctx, tool, &call); err != nil {
		return nil, nil, err
	}
	j := judge(ctx, tool, call)
	switch frozen, err := j.content.Freeze(); {
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	case errors.Is(j.fault, ErrUnavailable):
		return nil, nil, j.fault
	case j.Verdict == policy.Refuse:
		return nil, nil, d.cancel(ctx, r, stale+j.refusal().Err.Error())
	case err != nil || request.Digest(frozen) != r.Hash:
		return nil, nil, d.cancel(ctx, r, stale+"what would happen has changed since it was made")
	case j.Verdict == policy.Ask && j.Approver != r.Approver:
		return nil, nil, d.cancel(ctx, r, stale+"it now needs someone else's approval")
	}
	return tool, &j, nil
}

// check is recheck and, if r is to be executed at once, a look at what can be mended without ending it.
func (d *Door) check(ctx context.Context, r *request.Request, atOnce bool) (Tool, *judgement, error) {
	tool, j, err := d.recheck(ctx, r)
	if err != nil || !atOnce {
		return tool, j, err
	}
	if r.After != "" {
		err = d.checkTurn(ctx, r)
	}
	if preparer, ok := tool.(Preparer); ok && err == nil {
		err = preparer.Prepare(ctx, r)
	}
	return tool, j, err
}

func (d *Door) checkTurn(ctx context.Context, r *request.Request) error {
	before, err := store.Collect(d.DB.Requests(ctx, store.RequestFilter{
		Workspace: r.Caller.Workspace, Key: r.After, States: []request.State{request.Waiting, request.Approved, request.Running},
	}))
	if err != nil || len(before) == 0 {
		return err
	}
	return hint.With(fmt.Errorf("request %s waits for request %s", r.ID, before[0].ID),
		"answer that one first: `porta approve %s`", before[0].ID)
}

func (d *Door) cancel(ctx context.Context, r *request.Request, reason string) error {
	return d.stop(ctx, r, change{to: request.Cancelled, reason: reason})
}

// stop ends a request that cannot go on, and returns the *StateError that says so.
func (d *Door) stop(ctx context.Context, r *request.Request, end change) error {
	if err := d.move(ctx, r, end); err != nil {
		return err
	}
	return &StateError{r}
}

// spend has start store r as running, durably, and only then lets its effect
// begin. It returns r if the effect began.
func (d *Door) spend(ctx context.Context, tool Tool, r *request.Request, start func(*store.Tx) error) (*request.Request, error) {
	alive, err := d.showAlive(ctx)
	if err != nil {
		return nil, err
	}
	defer alive.release()
	r.Executor = alive.name
	lasting := context.WithoutCancel(ctx)
	if err := d.DB.Update(ctx, start); errors.Is(err, errRefused) || errors.Is(err, store.ErrMoved) {
		return nil, err
	} else if err != nil {
		// It may be stored all the same. If that cannot be found out now, it will end as unknown.
		if kept, unread := d.DB.Request(lasting, r.ID); unread == nil && kept.State == request.Running && kept.Executor == alive.name {
			_ = d.finish(lasting, kept, change{to: request.Failed, reason: "it was not started, because porta could not record that"})
		}
		return nil, err
	}
	end := d.execute(ctx, tool, r)
	d.Stored(r.Call, min(len(end.result), MaxOutput)+len(end.reason))
	if err := d.finish(lasting, r, end); err != nil {
		r.State, r.Reason = request.Unknown, "its end could not be recorded"
		return r, fmt.Errorf("request %s ended as %s, but that could not be recorded: %w", r.ID, end.to, err)
	}
	return r, nil
}

// finish ends a running request. Only this process knows the outcome, so it tries more than once.
func (d *Door) finish(ctx context.Context, r *request.Request, end change) (err error) {
	for _, pause := range [...]time.Duration{0, 10 * time.Millisecond, 200 * time.Millisecond} {
		time.Sleep(pause)
		r.State = request.Running
		err = d.move(ctx, r, end)
		moved, hasEnded := errors.AsType[*StateError](err)
		if err == nil || hasEnded && moved.Request.State == end.to { // An earlier try was stored in spite of its error.
			return nil
		} else if hasEnded {
			break
		}
	}
	return err
}

func (d *Door) execute(ctx context.Context, tool Tool, r *request.Request) change {
	if err := d.remember(ctx, tool, r); err != nil {
		return change{to: request.Failed, reason: err.Error()}
	}
	output, err := tool.Execute(ctx, r)
	switch {
	case err == nil:
		return change{to: request.Done, result: output}
	case errors.Is(err, ErrUnknown) || ctx.Err() != nil:
		return change{to: request.Unknown, result: output, reason: err.Error()}
	default:
		return change{to: request.Failed, result: output, reason: err.Error()}
	}
}
