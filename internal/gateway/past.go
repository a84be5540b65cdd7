package gateway

import (
	"context"
	"maps"
	"time"

	"porta/internal/origin"
	"porta/internal/request"
	"porta/internal/store"
)

// hear returns what keeps a turn's message for `said`, within the turn's transaction.
func (g *gateway) hear(ctx context.Context, gen *generation, c *store.Conversation, turn newTurn) (keep func(context.Context, *store.Tx) error, err error) {
	if turn.Untrusted || !gen.Config.Recalls.Said {
		return func(context.Context, *store.Tx) error { return nil }, nil
	}
	digests, err := g.db.DigestMessage(ctx, c.Conversation, turn.Message)
	return func(ctx context.Context, tx *store.Tx) error { return tx.AddSaid(ctx, c.Caller, digests) }, err
}

func (g *gateway) noteTurn(gen *generation, c *store.Conversation, turn newTurn) {
	switch {
	case !gen.Config.Profiles[c.Profile].Asks:
	case turn.Untrusted:
		g.origins.Read(c.Conversation, origin.Text{Source: "a turn marked untrusted", Content: []byte(turn.Message)})
	default:
		g.origins.Said(c.Conversation, turn.Message)
	}
}

func (g *gateway) noteResult(c *store.Conversation, r *request.Request) {
	gen := g.configs.current.Load()
	if r == nil || len(r.Result) == 0 || !gen.Config.Profiles[c.Profile].Asks {
		return
	}
	tool, err := gen.Find(c.Profile, r.Tool)
	g.origins.Read(c.Conversation, origin.Text{Source: "the result of " + r.Tool, Trusted: err == nil && tool.Def.Trusted, Content: r.Result})
}

// remark is the door's. It leaves out the arguments that porta sets itself.
func (g *gateway) remark(call request.Call) string {
	if !call.Caller.Tainted {
		return ""
	}
	args := maps.Clone(call.Values)
	for name := range g.configs.current.Load().Config.Tools[call.Tool].Set {
		delete(args, name)
	}
	return g.origins.Note(call.Caller.Conversation, args)
}

func (g *gateway) expirePasts(ctx context.Context) error {
	g.origins.Expire(time.Now())
	return g.db.DeleteEndedPasts(ctx)
}
