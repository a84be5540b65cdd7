package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/signin"
	"porta/internal/store"
	"porta/internal/token"
)

// A conversation's tokens may make this many requests more than its account's rate allows
// calls, so that a handshake, a list or a polling screen costs the account nothing.
const (
	chatterPerSecond = 100
	chatterBurst     = 500
)

func (g *gateway) signIn(x *exchange, rt *route) error {
	if rt.roles == nil {
		return nil
	}
	text := httpguard.Bearer(x.r)
	if text == "" && rt.takesKey {
		text = x.r.Header.Get("X-Api-Key")
	}
	x.role, x.hash = token.Parse(text)
	if x.role != token.Agent && rt.takesOAuth && x.gen.oauth() != nil {
		return g.signInConnector(x)
	}
	if err := g.identify(x.ctx, x); err != nil {
		return err
	}
	if !slices.Contains(rt.roles, x.role) {
		return httpguard.Refuse(http.StatusForbidden, "this route is for %s tokens, and not for %s tokens", joinRoles(rt.roles, " and "), x.role)
	}
	if x.role == token.Staff {
		x.staff = signin.TokenHolder(g.db, x.gen.Config, x.token)
	}
	if x.conversation == nil {
		return x.gen.takeOwn(x.hash)
	}
	return x.gen.takeChatter(x.hash)
}

// takeOwn counts a request of an app or staff token. Its rate is for a client that has run away.
func (gen *generation) takeOwn(hash token.Hash) error {
	const perSecond, burst = 5000, 50_000
	if gen.Config.Limits.Rate.Count == 0 {
		return nil
	}
	if wait := gen.tokens.Take(string(hash[:]), config.Rate{Count: perSecond, Per: config.Span(time.Second)}, burst); wait > 0 {
		return httpguard.TooSoon(wait, "this token is over the rate limit of %d requests a second", perSecond)
	}
	return nil
}

// takeChatter counts one request of any kind against a conversation's token.
func (gen *generation) takeChatter(hash token.Hash) error {
	limits := &gen.Config.Limits
	if limits.Rate.Count == 0 || limits.Burst == 0 {
		return nil
	}
	perSecond := float64(limits.Rate.Count) / time.Duration(limits.Rate.Per).Seconds()
	rate := config.Rate{Count: int64(min(perSecond, 1e9)) + chatterPerSecond, Per: config.Span(time.Second)}
	if wait := gen.tokens.Take(string(hash[:]), rate, min(limits.Burst, 1e9)+chatterBurst); wait > 0 {
		return httpguard.TooSoon(wait, "this token is over the rate limit of %d requests a second", rate.Count)
	}
	return nil
}

func (g *gateway) identify(ctx context.Context, x *exchange) (err error) {
	switch x.role {
	case token.Agent, token.Confirm:
		x.conversation, err = g.conversationOf(ctx, x.hash)
	case token.App, token.Staff, token.Worker:
		x.token, err = g.db.AccessToken(ctx, x.hash)
	default:
		err = store.ErrNotFound
	}
	if errors.Is(err, store.ErrNotFound) {
		return httpguard.Refuse(http.StatusUnauthorized, "the bearer token is missing, unknown, revoked or expired")
	}
	return err
}

// endWithToken has the exchange's context end soon after its token stops being good.
func (g *gateway) endWithToken(x *exchange) (done func()) {
	ctx, end := context.WithCancel(x.ctx)
	x.ctx = ctx
	meanwhile(ctx, time.Second, func(ctx context.Context) {
		if g.identify(ctx, &exchange{role: x.role, hash: x.hash}) != nil || x.connector && !g.stillSignedIn(x.r) {
			end()
		}
	})
	return end
}

func joinRoles(roles []token.Role, separator string) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, separator)
}
