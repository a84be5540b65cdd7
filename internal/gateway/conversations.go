package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
)

// Limits on what an application says of a conversation.
const (
	maxName          = 256
	maxPersonal      = 100
	maxPersonalBytes = 1024
)

const (
	noConversation = "This token has no such conversation, or it has ended."
	awaitsTrust    = "porta.toml has changed, and is not trusted yet."
)

func (g *gateway) conversationRoutes() []route {
	app, missing := []token.Role{token.App}, map[int]string{http.StatusNotFound: noConversation}
	return []route{
		takes(route{
			pattern: "POST /v1/conversations", name: "openConversation", roles: app, status: http.StatusCreated,
			summary:  "Open a conversation for an account, and get its two tokens, once.",
			problems: map[int]string{http.StatusServiceUnavailable: awaitsTrust},
		}, g.openConversation),
		gives(route{
			pattern: "GET /v1/conversations/{id}", name: "getConversation", roles: app, problems: missing,
			summary: "See how a conversation stands.",
		}, g.getConversation),
		{
			pattern: "DELETE /v1/conversations/{id}", name: "endConversation", roles: app, problems: missing, status: http.StatusNoContent,
			summary: "End a conversation. Its tokens stop working, and what waited for the customer is cancelled.",
			serve:   g.endConversation,
		},
	}
}

type newConversation struct {
	Account  string   `json:"account" jsonschema:"Whose conversation it is. Rules see it as caller.account."`
	Profile  string   `json:"profile" jsonschema:"One of the [profiles] in porta.toml."`
	Actor    string   `json:"actor,omitempty" jsonschema:"The member of staff who acts on the account, named as their staff token is."`
	Personal []string `json:"personal,omitempty" jsonschema:"Strings to mask in the log, such as the person's name and address."`
	Language string   `json:"language,omitempty" jsonschema:"In which the person is asked to confirm: en or pt-BR. It picks among a tool's confirm_in."`
}

type openedConversation struct {
	ID           string    `json:"id"`
	AgentToken   string    `json:"agent_token" jsonschema:"For the code that runs the model."`
	ConfirmToken string    `json:"confirm_token" jsonschema:"For the customer's screen. It must never go near the model."`
	Expires      time.Time `json:"expires"`
	TraceID      string    `json:"trace_id"`
}

func (n newConversation) check(app store.AccessToken, cfg *config.Config) error {
	_, known := cfg.Profiles[n.Profile]
	switch {
	case !isName(n.Account):
		return badRequest("account must have from 1 to %d bytes, and no control character", maxName)
	case n.Actor != "" && !isName(n.Actor):
		return badRequest("actor must have at most %d bytes, and no control character", maxName)
	case len(n.Personal) > maxPersonal || slices.ContainsFunc(n.Personal, func(s string) bool { return len(s) > maxPersonalBytes }):
		return badRequest("personal may list %d strings of %d bytes", maxPersonal, maxPersonalBytes)
	case !app.Reaches(n.Profile):
		return httpguard.Refuse(http.StatusForbidden, "this token is limited to the profiles %s", strings.Join(app.Profiles, ", "))
	case !known:
		return hint.With(badRequest("there is no profile %.64q", n.Profile), "%s", config.Suggest(n.Profile, slices.Collect(maps.Keys(cfg.Profiles))))
	}
	return nil
}

// isName holds for text that every database can keep, and every log can show.
func isName(text string) bool {
	return strings.TrimSpace(text) != "" && len(text) <= maxName && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (g *gateway) openConversation(x *exchange, body newConversation) (opened openedConversation, err error) {
	gen, err := g.holdInForce(x.ctx)
	if err != nil {
		return opened, err
	}
	defer gen.release()
	if err := body.check(x.token, gen.Config); err != nil {
		return opened, err
	}
	opened = openedConversation{ID: strings.ToLower(rand.Text()), Expires: gen.expiry(g.db.Now()), TraceID: x.trace}
	c := &store.Conversation{
		Caller: policy.Caller{Account: body.Account, Profile: body.Profile, Actor: body.Actor, Conversation: opened.ID, Workspace: g.db.Workspace(g.Workspace.Root)},
		App:    x.hash, Expires: opened.Expires,
	}
	if body.Language != "" {
		if c.Language, err = policy.ParseLanguage(body.Language); err != nil {
			return opened, hint.With(badRequest("%v", err), "leave language out, and each tool's own confirm is shown")
		}
	}
	opened.AgentToken, c.Agent = token.New(token.Agent)
	opened.ConfirmToken, c.Confirm = token.New(token.Confirm)
	sealed, err := g.db.SealConversation(x.ctx, c, body.Personal)
	if err != nil {
		return opened, err
	}
	event := x.event(audit.ConversationOpened, c)
	event.Detail = "profile " + c.Profile + ", by the app " + x.token.Name
	return opened, g.db.Update(x.ctx, func(tx *store.Tx) error {
		if err := tx.AddConversation(x.ctx, sealed); err != nil {
			return err
		}
		return tx.Record(x.ctx, event)
	})
}

// expiry returns when a conversation that is active now will expire.
func (gen *generation) expiry(now time.Time) time.Time {
	return now.Add(time.Duration(gen.Config.Serve.Expires)).UTC().Truncate(time.Microsecond)
}

// call starts a call of a conversation's, or something else that is logged as one.
func (x *exchange) call(c *store.Conversation, tool string) request.Call {
	return request.Call{Tool: tool, Caller: c.Caller, TraceID: x.trace, Personal: c.Personal}
}

// event starts a line of the log about a conversation.
func (x *exchange) event(kind audit.Kind, c *store.Conversation) audit.Event {
	return audit.Event{Kind: kind, TraceID: x.trace, Workspace: c.Workspace, Account: c.Account, Subject: c.Conversation}
}

// ownConversation returns the conversation that the path names, if the app token opened it.
func (g *gateway) ownConversation(x *exchange) (*store.Conversation, error) {
	id := x.r.PathValue("id")
	if !isName(id) {
		return nil, notOwnConversation()
	}
	c, err := g.db.Conversation(x.ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && (c.App != x.hash || !g.inScope(c.Workspace)) {
		return nil, notOwnConversation()
	}
	return c, err
}

func notOwnConversation() error {
	return httpguard.Refuse(http.StatusNotFound, "this token has no such conversation, or it has ended")
}

type conversationStatus struct {
	ID       string          `json:"id"`
	Account  string          `json:"account"`
	Profile  string          `json:"profile"`
	Actor    string          `json:"actor,omitempty"`
	Language policy.Language `json:"language,omitempty"`
	Tainted  bool            `json:"tainted" jsonschema:"It may have read text that an attacker wrote, so its writes are asked about."`
	Turn     int64           `json:"turn" jsonschema:"How many turns have been started."`
	Expires  time.Time       `json:"expires"`
	TraceID  string          `json:"trace_id"`
}

func (g *gateway) getConversation(x *exchange) (conversationStatus, error) {
	c, err := g.ownConversation(x)
	if err != nil {
		return conversationStatus{}, err
	}
	return conversationStatus{c.Conversation, c.Account, c.Profile, c.Actor, c.Language, c.Tainted, c.Turn, c.Expires, x.trace}, nil
}

// endConversation leaves what waits for staff or the owner: a refund is no less due because the customer has left.
func (g *gateway) endConversation(x *exchange) error {
	c, err := g.ownConversation(x)
	if err != nil {
		return err
	}
	waiting, err := g.Door.List(x.ctx, store.RequestFilter{Conversation: c.Conversation, Approver: policy.Customer, States: []request.State{request.Waiting}})
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if _, err := g.Door.Withdraw(x.ctx, r.ID, "its conversation ended"); err != nil && !errors.As(err, new(*door.StateError)) {
			return err
		}
	}
	err = g.change(x.ctx, c, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.EndConversation(ctx, c.Conversation); err != nil {
			return err
		}
		return tx.Record(ctx, x.event(audit.ConversationEnded, c))
	})
	if err == nil {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
