package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"porta/internal/clock"
	"porta/internal/front"
	"porta/internal/httpguard"
	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
)

// A call's first attempt shows life every claimRenewal, and is taken for dead after claimLapse without.
const (
	claimRenewal = time.Second
	claimLapse   = 5 * time.Second
)

func (g *gateway) callRoutes() []route {
	return []route{takes(route{
		pattern: "POST /v1/calls", name: "call", roles: []token.Role{token.Agent}, maxBody: maxCallBody, reply: reflect.TypeFor[toolResult](),
		summary: "Call a tool. A call that is refused, waits or fails is a result too, for the model to read. A repeated id returns the first result.",
	}, g.call)}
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
	if !isName(body.Name) || body.ID != "" && !isName(body.ID) {
		return nil, badRequest("a call has a name, and may have an id, each of at most %d bytes with no control character", maxName)
	}
	call := request.Call{Tool: body.Name, Args: body.Arguments}
	if len(call.Args) > 0 && call.Args[0] == '"' {
		call.Args = json.RawMessage(strings.TrimSpace(mcp.Unquote(call.Args)))
	}
	if body.ID == "" {
		return g.result(agent{g, x}.Call(httpguard.Lasting(x.ctx), call), ""), nil
	}
	ctx, id := httpguard.Lasting(x.ctx), store.CallID{Conversation: x.conversation.Conversation, Call: body.ID}
	payer := x.call(x.conversation, body.Name)
	if isFirst, err := g.claim(ctx, id, payer); err != nil {
		return g.result(agent{g, x}.outcome(nil, err), body.ID), nil
	} else if !isFirst {
		x.w.Header().Set("Porta-Repeated", "true")
		return g.firstResult(x, id, body.Name)
	}
	// A renewal that fails only has a repeat told "unknown" sooner than it need be.
	defer meanwhile(ctx, claimRenewal, func(ctx context.Context) { _ = g.db.RenewClaim(ctx, id) })()
	result := g.result(agent{g, x}.Call(ctx, call), body.ID)
	g.Door.Stored(payer, len(result))
	if err := g.db.KeepReply(context.WithoutCancel(ctx), id, result); err != nil {
		g.Complain(fmt.Errorf("trace %s: keeping its result: %w", x.trace, err))
	}
	return result, nil
}

// claim reports whether an attempt is the first with its id. An account that may store no more gets only the results that it has.
func (g *gateway) claim(ctx context.Context, id store.CallID, call request.Call) (isFirst bool, err error) {
	if g.Door.HasRoom(call) {
		return g.db.ClaimCall(ctx, id, call.TraceID)
	}
	if _, err = g.db.Receipt(ctx, id); errors.Is(err, store.ErrNotFound) {
		err = g.Door.TurnAway(ctx, call)
	}
	return false, err
}

// firstResult waits for the first attempt at a call, in whichever process it is.
func (g *gateway) firstResult(x *exchange, id store.CallID, tool string) (json.RawMessage, error) {
	var alive, seen time.Time // Its last sign of life by its own clock, which may be ahead, and when that was first seen here.
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		receipt, err := g.db.Receipt(x.ctx, id)
		if !receipt.Alive.Equal(alive) {
			alive, seen = receipt.Alive, time.Now()
		}
		switch {
		case err != nil || receipt.Reply != nil:
			return receipt.Reply, err
		case max(time.Since(alive), time.Since(seen)) > claimLapse:
			r, err := g.traced(x, receipt.TraceID, tool)
			return g.result(front.Outcome{Request: g.handOver(x.ctx, x.conversation, r), TraceID: receipt.TraceID}, id.Call), err
		}
		if err := clock.Sleep(x.ctx, pause); err != nil {
			return nil, err
		}
	}
}

// traced returns what became of an attempt that left no reply. It is never made again.
func (g *gateway) traced(x *exchange, trace, tool string) (*request.Request, error) {
	lost := &request.Request{State: request.Unknown, Reason: "porta was stopped before it had a result"}
	lost.Tool = tool
	for r, err := range g.Door.Each(x.ctx, store.RequestFilter{Conversation: x.conversation.Conversation}) {
		if err != nil {
			return lost, err
		} else if r.TraceID == trace {
			return r, nil
		}
	}
	return lost, nil
}
