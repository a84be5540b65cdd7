package front

import (
	"context"
	"encoding/json"
	"sync"

	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/toolbox"
	"porta/internal/upstream"
)

// Listings returns a profile's tools, less any that is withheld or whose server is down.
func Listings(ctx context.Context, box *toolbox.Box, profile string) (listings []toolbox.Listing) {
	tools := box.List(profile)
	var (
		asked sync.WaitGroup
		down  sync.Map
	)
	for _, name := range toolServers(tools) {
		asked.Go(func() {
			if (offer{box: box}).server(name).Refresh(ctx) != nil {
				down.Store(name, true)
			}
		})
	}
	asked.Wait()
	for _, tool := range tools {
		if _, isDown := down.Load(tool.Def.MCP); isDown {
			continue
		}
		if listing, err := tool.Listing(ctx); err == nil {
			listings = append(listings, listing)
		}
	}
	return listings
}

// listTools gives one page.
func (v *visit) listTools(ctx context.Context) (mcp.Object, error) {
	if v.request.Params.Text("cursor") != "" {
		return nil, errCursor
	}
	var entries []json.RawMessage
	for _, listing := range Listings(ctx, v.box, v.profile) {
		entries = append(entries, listing.MCP)
	}
	if v.waiters.has(v.party) && v.offersOutcome() {
		entries = append(entries, json.RawMessage(outcomeEntry))
	}
	return mcp.Object{}.With("tools", mcp.Array(entries...)), nil
}

var errCursor = &mcp.Error{Code: mcp.CodeInvalidParams, Message: "the cursor is not one that porta gave"}

func (v *visit) callTool(ctx context.Context) (mcp.Object, error) {
	params := v.request.Params
	call := request.Call{Tool: params.Text("name"), Args: params.Get("arguments"), Values: v.request.Arguments}
	if call.Tool == "" || len(call.Tool) > maxName {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "name must be the name of a tool")
	}
	if err := v.checkHeaders(ctx, call.Tool); err != nil {
		return nil, err
	}
	ctx = upstream.WithAudience(ctx, v)
	var outcome Outcome
	switch {
	case params.Get("requestState") != nil:
		var err error
		if outcome, err = v.resumeConfirmation(ctx, call.Tool); err != nil {
			return nil, err
		}
	case call.Tool == outcomeTool && v.offersOutcome():
		outcome = v.caller.Outcome(ctx, params.Object("arguments").Text("request"))
	default:
		outcome = v.caller.Call(ctx, call)
		if question := v.confirmation(ctx, outcome); question != nil && v.request.Stateless {
			return mcp.InputRequired(question, confirmationState(outcome.Request)), nil
		} else if question != nil {
			outcome = v.confirm(ctx, outcome.Request, question)
		}
	}
	if v.refused != nil && v.refused.Code == mcp.CodeMissingCapability && v.request.Stateless {
		return nil, &mcp.Error{Code: v.refused.Code, Message: "the tool needs a capability that the client or its profile lacks", Data: v.refused.Data}
	}
	if r := outcome.Request; r != nil && !r.State.Ended() && v.offersOutcome() {
		v.waiters.add(v.party)
		outcome.Later = "To learn its outcome, call " + outcomeTool + " with the request's id."
	}
	outcome.answer = v.answer
	return outcome.Result(v.box.Config), nil
}

// maxName is the protocol's limit on a tool's name.
const maxName = 128

func (v *visit) checkHeaders(ctx context.Context, name string) error {
	if !v.request.Stateless {
		return nil
	}
	if tool, err := v.box.Find(v.profile, name); err == nil { // Else the door refuses it.
		if listing, err := tool.Listing(ctx); err == nil {
			return v.request.CheckArguments(listing.InputSchema)
		}
	}
	return nil
}
