package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/toolbox"
)

// agent is the holder of an agent token, as a front.Caller. Function calls and MCP both go through it.
type agent struct {
	g *gateway
	x *exchange
}

var errEnded = errors.New("the conversation has ended")

func (a agent) Identity() policy.Caller { return a.x.conversation.Caller }

func (a agent) Box() *toolbox.Box {
	if e := a.g.configs.examined.Load(); !e.inForce() {
		a.g.refresh(a.x.ctx, false)
	} else {
		a.x.vouched = e
	}
	return a.g.configs.current.Load().Box
}

func (a agent) Changed() <-chan struct{} { return a.g.configs.current.Load().replaced }

func (a agent) Call(ctx context.Context, call request.Call) front.Outcome {
	call.Caller, call.TraceID, call.Personal = a.Identity(), a.x.trace, a.g.personal(a.x.conversation)
	unscreened := a.x.gen.Concealed(call)
	gen, c, err := a.admit(ctx, unscreened)
	if err != nil {
		return a.counted(call.Tool, a.outcome(nil, err))
	}
	defer gen.release()
	call.Caller = c.Caller
	if err := a.countInTurn(ctx, gen, c, unscreened); err != nil {
		return a.counted(call.Tool, a.outcome(nil, err))
	}
	if a.g.db.Shared() {
		defer a.g.shareLearnt(ctx, call, call.Personal.Learnt())
	}
	r, err := gen.Submit(ctx, a.g.Door, call)
	return a.counted(call.Tool, a.outcome(a.g.handOver(ctx, c, r), err))
}

// admit returns a generation, held, if a call may start now. It looks at the
// conversation afresh, since the call may have come long after its headers.
func (a agent) admit(ctx context.Context, call request.Call) (*generation, *store.Conversation, error) {
	gen, err := a.holdInForce(ctx)
	if err != nil {
		return nil, nil, a.g.Door.Refuse(ctx, call, "trust", err)
	}
	c, err := a.g.conversationOf(ctx, a.x.hash)
	if errors.Is(err, store.ErrNotFound) {
		err = a.g.Door.Refuse(ctx, call, "conversation", errEnded)
	} else if err == nil {
		var tooSoon *httpguard.Problem
		if tooSoon, err = a.g.takeRate(ctx, gen, c.Account); tooSoon != nil {
			err = a.g.Door.Refuse(ctx, call, tooSoon.Rule, hint.With(errors.New(tooSoon.Detail), "wait a moment before the next call"))
		}
	}
	if err != nil {
		gen.release()
		return nil, nil, err
	}
	return gen, c, nil
}

// holdInForce spares a second look at porta.toml right after Box has had one.
func (a agent) holdInForce(ctx context.Context) (*generation, error) {
	vouched := a.x.vouched
	if a.x.vouched = nil; vouched == a.g.configs.examined.Load() {
		return a.g.configs.hold(), nil
	}
	return a.g.holdInForce(ctx)
}

func (a agent) countInTurn(ctx context.Context, gen *generation, c *store.Conversation, call request.Call) error {
	limit := gen.Config.Limits.CallsPerTurn
	if c.Turn == 0 || limit == 0 {
		return nil
	}
	var fits bool
	err := a.g.db.Update(ctx, func(tx *store.Tx) (err error) {
		fits, err = tx.CountCall(ctx, c.Conversation, int64(limit))
		return err
	})
	if err != nil || fits {
		return err
	}
	return a.g.Door.Refuse(ctx, call, "calls_per_turn",
		hint.With(fmt.Errorf("this turn has had its limit of %s calls per turn", limit), "answer the person with what you have"))
}

func (a agent) Outcome(ctx context.Context, id string) front.Outcome {
	r, err := a.ownRequest(ctx, id)
	return a.outcome(a.g.handOver(ctx, a.x.conversation, r), err)
}

func (a agent) Answer(ctx context.Context, id, hash string, approve bool) front.Outcome {
	r, err := a.ownRequest(ctx, id)
	switch {
	case err != nil:
	case r.Approver != policy.Customer:
		r, err = nil, &door.Refusal{Tool: r.Tool, Rule: "approver", Err: errors.New("it is not the customer's to answer")}
	case approve:
		r, err = a.g.approve(ctx, r, hash, string(policy.Customer))
	default:
		r, err = a.g.Door.Deny(ctx, id, "", string(policy.Customer))
	}
	if moved, ok := errors.AsType[*door.StateError](err); ok {
		r, err = moved.Request, nil
	} else if err != nil && r != nil && r.State != request.Unknown {
		r = nil
	}
	return a.outcome(a.g.handOver(ctx, a.x.conversation, r), err)
}

func (a agent) Admit(ctx context.Context) error {
	gen, c, err := a.admit(ctx, a.x.call(a.x.conversation, "the request"))
	if err != nil {
		return err
	}
	defer gen.release()
	return a.g.taint(ctx, c)
}

// ownRequest tells another conversation's request as one that does not exist.
func (a agent) ownRequest(ctx context.Context, id string) (*request.Request, error) {
	r, err := a.g.request(ctx, id)
	if err == nil && r.Caller.Conversation != a.x.conversation.Conversation {
		err = door.ErrNoRequest
	}
	if err == nil {
		_, err = a.g.conversationOf(ctx, a.x.hash)
	}
	switch {
	case errors.Is(err, door.ErrNoRequest) || errors.Is(err, store.ErrNotFound):
		return nil, &door.Refusal{Tool: "the request", Rule: "conversation", Err: door.ErrNoRequest}
	case err != nil:
		return nil, err
	}
	return r, nil
}

// outcome reports a fault of porta's own, of which the agent learns only the trace id.
func (a agent) outcome(r *request.Request, err error) front.Outcome {
	if err != nil && !errors.As(err, new(*door.Refusal)) && !errors.Is(err, context.Canceled) {
		a.g.Complain(fmt.Errorf("trace %s: %w", a.x.trace, err))
	}
	return front.Outcome{Request: r, Err: err, TraceID: a.x.trace}
}

func (a agent) counted(tool string, o front.Outcome) front.Outcome {
	if _, configured := a.g.configs.current.Load().Config.Tools[tool]; !configured && tool != config.SearchTool { // A model could invent any number of names.
		tool = ""
	}
	a.g.metrics.called(tool, o)
	return o
}

// handOver returns a request as a conversation may see it: with an untrusted result only once the taint is durable.
func (g *gateway) handOver(ctx context.Context, c *store.Conversation, r *request.Request) *request.Request {
	g.noteResult(c, r)
	if r == nil || c.Tainted || !slices.Contains([]request.State{request.Done, request.Failed, request.Unknown}, r.State) {
		return r
	}
	if tool, err := g.configs.current.Load().Find(c.Profile, r.Tool); err == nil && tool.Def.Trusted {
		return r
	}
	if err := g.taint(ctx, c); err != nil {
		g.Complain(fmt.Errorf("trace %s: %w", r.TraceID, err))
		r.Result, r.Reason = nil, "its result is withheld, because porta could not record that it was read"
		if r.ID == "" { // A read is nothing but its result.
			r.State = request.Failed
		}
	}
	return r
}

func (g *gateway) taint(ctx context.Context, c *store.Conversation) error {
	if c.Tainted {
		return nil
	}
	return g.change(ctx, c, func(ctx context.Context, tx *store.Tx) error { return tx.Taint(ctx, c.Conversation) })
}
