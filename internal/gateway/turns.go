package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"porta/internal/audit"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/token"
)

func (g *gateway) turnRoutes() []route {
	return []route{takes(route{
		pattern: "POST /v1/conversations/{id}/turns", name: "startTurn", roles: []token.Role{token.App}, status: http.StatusCreated, maxBody: maxCallBody,
		summary: "Start a turn with the person's message. Give the message to the model only if this succeeds.",
		problems: map[int]string{
			http.StatusNotFound:              noConversation,
			http.StatusRequestEntityTooLarge: "The message is over its limit.",
			http.StatusTooManyRequests:       "The account is over its rate.",
		},
	}, g.startTurn)}
}

type newTurn struct {
	Message   string `json:"message"`
	Untrusted bool   `json:"untrusted,omitempty" jsonschema:"The turn holds text that someone else wrote, such as a mail or an attachment. It taints the conversation for good."`
}

type startedTurn struct {
	Turn    int64     `json:"turn" jsonschema:"Its number, from 1."`
	Expires time.Time `json:"expires" jsonschema:"When the conversation ends, if no other turn follows."`
	TraceID string    `json:"trace_id"`
}

func (g *gateway) startTurn(x *exchange, turn newTurn) (started startedTurn, err error) {
	c, err := g.ownConversation(x)
	if err != nil {
		return started, err
	}
	gen := g.holdLatest(x.ctx)
	defer gen.release()
	if problem, err := g.admitTurn(x.ctx, gen, c, turn); err != nil {
		return started, err
	} else if problem != nil {
		return started, g.Door.Refuse(x.ctx, x.call(c, "the turn"), problem.Rule, problem)
	}
	c.Tainted = c.Tainted || turn.Untrusted
	if err := g.logMessage(x, gen, c, audit.TurnStarted, turn.Message); err != nil {
		return started, err
	}
	keep, err := g.hear(x.ctx, gen, c, turn)
	if err != nil {
		return started, err
	}
	started = startedTurn{Expires: gen.expiry(g.db.Now()), TraceID: x.trace}
	err = g.change(x.ctx, c, func(ctx context.Context, tx *store.Tx) (err error) {
		if started.Turn, err = tx.StartTurn(ctx, c.Conversation, started.Expires); err == nil && turn.Untrusted {
			err = tx.Taint(ctx, c.Conversation)
		}
		if err != nil {
			return err
		}
		return keep(ctx, tx)
	})
	if err == nil {
		g.noteTurn(gen, c, turn)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = notOwnConversation()
	}
	return started, err
}

func (g *gateway) admitTurn(ctx context.Context, gen *generation, c *store.Conversation, turn newTurn) (*httpguard.Problem, error) {
	if limit := gen.Config.Limits.Message; limit > 0 && int64(len(turn.Message)) > int64(limit) {
		return httpguard.Refuse(http.StatusRequestEntityTooLarge, "the message is over the limit of %s", limit).By("message"), nil
	}
	return g.takeRate(ctx, gen, c.Account)
}

// takeRate counts one turn or call against an account's rate, and returns no problem if it fits.
func (g *gateway) takeRate(ctx context.Context, gen *generation, account string) (tooSoon *httpguard.Problem, err error) {
	var wait time.Duration
	limits := &gen.Config.Limits
	if g.db.Shared() && limits.Rate.Count > 0 && limits.Burst > 0 {
		wait, err = g.db.TakeRate(ctx, account, time.Duration(limits.Rate.Per)/time.Duration(limits.Rate.Count), int64(limits.Burst))
	} else {
		wait = gen.accounts.Take(account, limits.Rate, limits.Burst)
	}
	if wait > 0 {
		tooSoon = httpguard.TooSoon(wait, "the account is over its rate limit of %s, with a burst of %s", limits.Rate, limits.Burst)
	}
	return tooSoon, err
}
