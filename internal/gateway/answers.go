package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/request"
)

type approval struct {
	Hash string `json:"hash" jsonschema:"The hash of the request as the person saw it."`
}

func (g *gateway) approveRequest(x *exchange, body approval) (shownRequest, error) {
	r, err := g.answerable(x)
	if err == nil && body.Hash == "" {
		err = badRequest("an approval names the hash of the request that the person saw")
	}
	if err == nil {
		r, err = g.approve(httpguard.Lasting(x.ctx), r, body.Hash, x.person())
	}
	if err != nil {
		return shownRequest{}, answerProblem(err)
	}
	return g.show(x, r)
}

func (g *gateway) approve(ctx context.Context, r *request.Request, hash, by string) (*request.Request, error) {
	ctx, release, err := g.holdFor(ctx, r)
	if err != nil {
		return nil, err
	}
	defer release()
	ended, err := g.Door.Approve(ctx, r.ID, door.Approval{Hash: hash, By: by})
	if err == nil || ended != nil || errors.Is(err, door.ErrNotShown) || errors.As(err, new(*door.StateError)) {
		return ended, err
	}
	// The cause, such as a credential that cannot be had, is for the operator alone.
	g.Complain(fmt.Errorf("trace %s: request %s cannot be executed now: %w", r.TraceID, r.ID, err))
	return nil, door.ErrUnavailable
}

type denial struct {
	Hash   string `json:"hash,omitempty"`
	Reason string `json:"reason,omitempty" jsonschema:"Told to the agent."`
}

const maxReason = 1024

func (g *gateway) denyRequest(x *exchange, body denial) (shownRequest, error) {
	r, err := g.answerable(x)
	switch {
	case err != nil:
	case body.Hash != "" && body.Hash != r.Hash:
		err = door.ErrNotShown
	case len(body.Reason) > maxReason:
		err = badRequest("a reason has at most %d bytes", maxReason)
	default:
		r, err = g.Door.Deny(x.ctx, r.ID, body.Reason, x.person())
	}
	if err != nil {
		return shownRequest{}, answerProblem(err)
	}
	return g.show(x, r)
}

func answerProblem(err error) error {
	moved, hasMoved := errors.AsType[*door.StateError](err)
	switch {
	case hasMoved:
		r := *moved.Request
		if r.State == request.Failed || r.State == request.Unknown {
			r.Reason = "" // It can be a tool's own words, which are given out only by handOver.
		}
		problem := httpguard.Refuse(http.StatusConflict, "%s", r.Status())
		problem.State = string(r.State)
		return problem
	case errors.Is(err, door.ErrNotShown):
		return hint.With(httpguard.Refuse(http.StatusConflict, "%v", err), "%s", hint.Of(err))
	case errors.Is(err, door.ErrUnavailable):
		return hint.With(httpguard.Refuse(http.StatusServiceUnavailable, "a service that the request needs is unavailable, and nothing was done"), "approve it again later")
	}
	return err
}
