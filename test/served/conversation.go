package served

import (
	"cmp"
	"net/http"
	"strings"

	"porta/internal/state"
	"porta/test/rig"
)

// Conversation is an open conversation, with its two tokens.
type Conversation struct {
	ID      string
	Agent   string `json:"agent_token"`
	Confirm string `json:"confirm_token"`

	g *Gateway
}

// Open opens a conversation.
func (g *Gateway) Open(account, profile string) Conversation {
	g.Helper()
	return g.OpenWith(Object{"account": account, "profile": profile})
}

// OpenWith is Open with the whole body.
func (g *Gateway) OpenWith(body Object) Conversation {
	g.Helper()
	return Decode[Conversation](g.Do(g.App, "POST", "/v1/conversations", body).Is(http.StatusCreated)).At(g)
}

// At returns the same conversation, reached through another server.
func (c Conversation) At(g *Gateway) Conversation {
	c.g = g
	return c
}

// Turn starts a turn.
func (c Conversation) Turn(message string) Reply {
	c.g.Helper()
	return c.g.Do(c.g.App, "POST", "/v1/conversations/"+c.ID+"/turns", Object{"message": message})
}

// Tainted asks whether the conversation is tainted.
func (c Conversation) Tainted() bool {
	c.g.Helper()
	return Decode[struct{ Tainted bool }](c.g.Do(c.g.App, "GET", "/v1/conversations/"+c.ID, nil).Is(http.StatusOK)).Tainted
}

// Result is a tool result. Its State is "done" if it has no decision.
type Result struct {
	State, Request, Rule string
	Text, TraceID        string

	Reply Reply
}

// Call makes a function call with a fresh id. Any goroutine may call it.
func (c Conversation) Call(tool string, arguments any) Result {
	c.g.Helper()
	return c.CallAs(state.NewID(), tool, arguments)
}

// CallAs is Call with the given id.
func (c Conversation) CallAs(id, tool string, arguments any) Result {
	c.g.Helper()
	return ResultOf(c.g.Do(c.Agent, "POST", "/v1/calls", Object{"id": id, "name": tool, "arguments": arguments}))
}

// Outcome asks what became of a request.
func (c Conversation) Outcome(request string) Result {
	c.g.Helper()
	return ResultOf(c.g.Do(c.Agent, "GET", "/v1/outcomes/"+request, nil))
}

// ResultOf reads a tool result. It has no State unless the reply's status is 200.
func ResultOf(reply Reply) Result {
	if reply.Status != http.StatusOK {
		return Result{Reply: reply}
	}
	body := Decode[struct {
		Content []struct{ Text string }
		IsError bool
		TraceID string `json:"trace_id"`
		Meta    struct {
			Decision Result `json:"porta/decision"`
		} `json:"_meta"`
	}](reply)
	r := body.Meta.Decision
	r.State, r.TraceID, r.Reply = cmp.Or(r.State, "done"), body.TraceID, reply
	if body.IsError != (r.State != "done") {
		reply.g.Errorf("isError is %t for a call that is %s", body.IsError, r.State)
	}
	for _, block := range body.Content {
		r.Text += block.Text
	}
	return r
}

// Is ends the test unless the result is in the state, and its text or its rule holds each text.
func (r Result) Is(state string, texts ...string) Result {
	g := r.Reply.g
	g.Helper()
	if r.State != state {
		g.Fatalf("the call is %q, want %q: %d %s", r.State, state, r.Reply.Status, r.Reply.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Text, text) && r.Rule != text {
			g.Fatalf("the result lacks %q: %s", text, r.Reply.Body)
		}
	}
	return r
}

// Requests returns the requests that a confirm or staff token may answer.
func (g *Gateway) Requests(token string) []rig.Request {
	g.Helper()
	return Decode[[]rig.Request](g.Do(token, "GET", "/v1/requests", nil).Is(http.StatusOK))
}

// Answer looks at a request and, if it is shown, sends "approve" or "deny" with its hash.
func (g *Gateway) Answer(token, request, answer string) Reply {
	g.Helper()
	shown := g.Do(token, "GET", "/v1/requests/"+request, nil)
	if shown.Status != http.StatusOK {
		return shown
	}
	return g.Do(token, "POST", "/v1/requests/"+request+"/"+answer, Object{"hash": Decode[rig.Request](shown).Hash})
}
