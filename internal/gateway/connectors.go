package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/oauth"
	"porta/internal/policy"
	"porta/internal/store"
	"porta/internal/token"
)

// connectorLasts is how long a signed-in client stays in one conversation. It has no turns to renew that by.
const connectorLasts = 365 * 24 * time.Hour

// newOAuth returns nil unless a configuration lets MCP clients sign in.
func (g *gateway) newOAuth(cfg *config.Config) *oauth.Server {
	if cfg.Serve.OAuth.Profile == "" {
		return nil
	}
	public := g.address
	if cfg.Serve.URL.Host != "" {
		pages := cfg.Serve.Pages("")
		public = pages.String()
	}
	return oauth.New(oauth.Options{DB: g.db, URL: public, Scope: "mcp", Purpose: oauth.Tools, OAuth: cfg.Serve.OAuth.OAuth})
}

func (g *gateway) currentOAuth() *oauth.Server { return g.configs.current.Load().oauth() }

// stillSignedIn reports whether a request's access token would be good now, under the configuration in force.
func (g *gateway) stillSignedIn(r *http.Request) bool {
	server := g.currentOAuth()
	if server == nil {
		return false
	}
	_, err := server.Identify(r)
	return err == nil
}

// signInConnector has a client that signed in with OAuth stand as the agent of a conversation of its own.
// Nobody holds that conversation's tokens, and it ends when the sign-in is revoked.
func (g *gateway) signInConnector(x *exchange) error {
	who, err := x.gen.oauth().Authenticate(x.w, x.r)
	if err != nil {
		return err
	}
	workspace, profile := g.db.Workspace(g.Workspace.Root), x.gen.Config.Serve.OAuth.Profile
	x.role, x.hash, x.connector = token.Agent, token.Derive(token.Agent, string(who.ID[:]), workspace, profile), true
	if x.conversation, err = g.conversationOf(x.ctx, x.hash); errors.Is(err, store.ErrNotFound) {
		opening := g.openFor(x, who, policy.Caller{Workspace: workspace, Profile: profile})
		if x.conversation, err = g.conversationOf(x.ctx, x.hash); err != nil { // Another request may have opened it first.
			err = cmp.Or(opening, err)
		}
	}
	if err != nil {
		return err
	}
	return x.gen.takeChatter(x.hash)
}

// openFor opens a connector's conversation tainted, since nobody tells porta what its model has read.
func (g *gateway) openFor(x *exchange, who oauth.Principal, caller policy.Caller) error {
	outside := x.gen.Config.Serve.OAuth.Outside()
	caller.Account, caller.Conversation = string(policy.Owner), strings.ToLower(rand.Text())
	if outside {
		caller.Account, caller.Actor = who.Name, who.Name
	}
	c := &store.Conversation{Caller: caller, App: who.ID, Agent: x.hash, Expires: time.Now().Add(connectorLasts)}
	_, c.Confirm = token.New(token.Confirm)
	sealed, err := g.db.SealConversation(x.ctx, c, nil)
	if err := cmp.Or(err, g.db.DeleteExpiredConversations(x.ctx)); err != nil {
		return err
	}
	event := x.event(audit.ConversationOpened, c)
	event.Detail = "profile " + c.Profile + ", by the connector " + who.Name
	return g.change(x.ctx, c, func(ctx context.Context, tx *store.Tx) error {
		if outside { // A built-in sign-in has been listed since its consent.
			listed := store.AccessToken{Hash: who.ID, Name: fmt.Sprintf("%s-%x", who.Name, who.ID[:3]), Role: token.Connector, Created: time.Now()}
			if _, err := tx.AddAccessToken(ctx, listed); err != nil {
				return err
			}
		}
		if err := tx.AddConversation(ctx, sealed); err != nil {
			return err
		}
		if err := tx.Taint(ctx, c.Conversation); err != nil {
			return err
		}
		return tx.Record(ctx, event)
	})
}
