package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/httpguard"
	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/toolbox"
)

const (
	// A call's first attempt shows life this often, and is taken for dead after claimLapse without.
	claimRenewal = time.Second
	claimLapse   = 5 * time.Second

	maxWait = 60 // Seconds.
)

func (g *gateway) callRoutes() []route {
	roles := []token.Role{token.Agent}
	routes := []route{
		takes(route{
			pattern: "POST /v1/calls", name: "call", roles: roles, maxBody: maxCallBody,
			summary: "Call a tool. A call that is refused, waits or fails is a result too, for the model to read. A repeated id returns the first result.",
		}, g.call),
		gives(route{
			pattern: "GET /v1/outcomes/{request}", name: "getOutcome", roles: roles,
			summary:  "Learn what became of one of the conversation's requests, as a tool result.",
			query:    map[string]string{"wait": fmt.Sprintf("Seconds to wait for it to end, up to %d.", maxWait)},
			problems: map[int]string{http.StatusNotFound: "The conversation has no such request."},
			lasts:    func(r *http.Request) bool { return r.URL.Query().Has("wait") },
		}, g.getOutcome),
	}
	for i := range routes {
		routes[i].reply = reflect.TypeFor[toolResult]()
	}
	return append(routes, gives(route{
		pattern: "GET /v1/tools", name: "listTools", roles: roles,
		summary: "List the profile's tools, in the shape that a model's API takes.",
		query:   map[string]string{"format": "mcp (the default), openai (Chat Completions), openai-responses or anthropic."},
	}, g.listTools))
}

type toolList struct {
	Tools   []json.RawMessage `json:"tools"`
	TraceID string            `json:"trace_id"`
}

func (g *gateway) listTools(x *exchange) (toolList, error) {
	list := toolList{Tools: []json.RawMessage{}, TraceID: x.trace}
	shape := shapeOf(x.r.URL.Query().Get("format"))
	if shape == nil {
		return list, badRequest("format is one of mcp, openai, openai-responses and anthropic")
	}
	for _, listing := range front.Listings(x.ctx, (agent{g, x}).Box(), x.conversation.Profile) {
		list.Tools = append(list.Tools, shape(listing))
	}
	return list, nil
}

// shapeOf returns nil for a format that it does not know.
func shapeOf(format string) func(toolbox.Listing) json.RawMessage {
	entry := func(l toolbox.Listing, schemaKey string) mcp.Object {
		return mcp.Object{}.With("name", mcp.Quote(l.Name)).With("description", mcp.Quote(l.Description)).With(schemaKey, l.InputSchema)
	}
	switch format {
	case "", "mcp":
		return func(l toolbox.Listing) json.RawMessage { return l.MCP }
	case "openai":
		return func(l toolbox.Listing) json.RawMessage {
			return mcp.Object{}.With("type", mcp.Quote("function")).With("function", entry(l, "parameters").JSON()).JSON()
		}
	case "openai-responses": // Which would else hold the schema to its strict subset.
		return func(l toolbox.Listing) json.RawMessage {
			return entry(l, "parameters").With("type", mcp.Quote("function")).With("strict", json.RawMessage("false")).JSON()
		}
	case "anthropic":
		return func(l toolbox.Listing) json.RawMessage { return entry(l, "input_schema").JSON() }
	}
	return nil
}

type functionCall struct {
	ID        string          `json:"id,omitempty" jsonschema:"The id that the model gave the call. With one, sending the call again is safe."`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty" jsonschema:"An object, or a string that holds one as JSON."`
}

// toolResult documents a reply that is put together from a server's own bytes.
type toolResult struct {
	ID                string            `json:"id,omitempty"`
	Content           []json.RawMessage `json:"content" jsonschema:"MCP content blocks, for the model."`
	StructuredContent json.RawMessage   `json:"structuredContent,omitempty"`
	IsError           bool              `json:"isError"`
	Meta              struct {
		Decision *front.Decision `json:"porta/decision,omitempty" jsonschema:"Set unless the call is done."`
	} `json:"_meta"`
	TraceID string `json:"trace_id"`
}

func (g *gateway) result(o front.Outcome, id string) json.RawMessage {
	result := o.Result(g.configs.current.Load().Config).Only("content", "structuredContent", "isError", "_meta")
	if result.Get("content") == nil {
		result = result.With("content", mcp.Array())
	}
	if result.Get("isError") == nil {
		result = result.With("isError", json.RawMessage("false"))
	}
	if id != "" {
		result = result.With("id", mcp.Quote(id))
	}
	return result.With("trace_id", mcp.Quote(o.TraceID)).JSON()
}

// call goes on if the client leaves, so that sending it again gets the result.
func (g *gateway) call(x *exchange, body functionCall) (json.RawMessage, error) {
	if body.Name == "" || body.ID != "" && !isName(body.ID) {
		return nil, badRequest("a call has a name, and an id of at most %d bytes with no control character", maxName)
	}
	call := request.Call{Tool: body.Name, Args: body.Arguments}
	if len(call.Args) > 0 && call.Args[0] == '"' {
		call.Args = json.RawMessage(strings.TrimSpace(mcp.Unquote(call.Args)))
	}
	if body.ID == "" {
		return g.result(agent{g, x}.Call(httpguard.Lasting(x.ctx), call), ""), nil
	}
	ctx, id := httpguard.Lasting(x.ctx), store.CallID{Conversation: x.conversation.Conversation, Call: body.ID}
	if isFirst, err := g.db.ClaimCall(ctx, id, x.trace); err != nil {
		return g.result(agent{g, x}.outcome(nil, err), body.ID), nil
	} else if !isFirst {
		x.w.Header().Set("Porta-Repeated", "true")
		return g.firstResult(x, id, body.Name)
	}
	// A renewal that fails only has a repeat told "unknown" sooner than it need be.
	defer meanwhile(ctx, claimRenewal, func(ctx context.Context) { _ = g.db.RenewClaim(ctx, id) })()
	result := g.result(agent{g, x}.Call(ctx, call), body.ID)
	if err := g.db.KeepReply(context.WithoutCancel(ctx), id, result); err != nil {
		g.Complain(fmt.Errorf("trace %s: keeping its result: %w", x.trace, err))
	}
	return result, nil
}

// firstResult waits for the first attempt at a call, in whichever process it is.
func (g *gateway) firstResult(x *exchange, id store.CallID, tool string) (json.RawMessage, error) {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		receipt, err := g.db.Receipt(x.ctx, id)
		switch {
		case err != nil || receipt.Reply != nil:
			return receipt.Reply, err
		case time.Since(receipt.Alive) > claimLapse:
			r, err := g.traced(x, receipt.TraceID, tool)
			return g.result(front.Outcome{Request: g.handOver(x.ctx, x.conversation, r), TraceID: receipt.TraceID}, id.Call), err
		}
		if err := sleep(x.ctx, pause); err != nil {
			return nil, err
		}
	}
}

// traced returns what became of an attempt that left no reply. It is never made again.
func (g *gateway) traced(x *exchange, trace, tool string) (*request.Request, error) {
	requests, err := g.Door.List(x.ctx, store.RequestFilter{Conversation: x.conversation.Conversation})
	for _, r := range requests {
		if r.TraceID == trace {
			return r, nil
		}
	}
	lost := &request.Request{State: request.Unknown, Reason: "porta was stopped before it had a result"}
	lost.Tool = tool
	return lost, err
}

func (g *gateway) getOutcome(x *exchange) (json.RawMessage, error) {
	a, id := agent{g, x}, x.r.PathValue("request")
	var wait uint64
	if query := x.r.URL.Query(); query.Has("wait") {
		var err error
		if wait, err = strconv.ParseUint(query.Get("wait"), 10, 64); err != nil || wait > maxWait {
			return nil, badRequest("wait is a whole number of seconds, up to %d", maxWait)
		}
	}
	o := a.Outcome(x.ctx, id)
	if o.Err == nil && !o.Request.State.Ended() && wait > 0 {
		waiting, stop := context.WithTimeout(x.ctx, time.Duration(wait)*time.Second)
		defer stop()
		_, _ = g.Door.Wait(waiting, id) // However it ends, the agent is told how the request stands.
		o = a.Outcome(context.WithoutCancel(x.ctx), id)
	}
	if errors.Is(o.Err, door.ErrNoRequest) {
		return nil, httpguard.Refuse(http.StatusNotFound, "the conversation has no such request")
	}
	return g.result(o, ""), o.Err
}
