package gateway

import (
	"encoding/json"

	"porta/internal/front"
	"porta/internal/mcp"
	"porta/internal/token"
	"porta/internal/toolbox"
)

func (g *gateway) toolRoutes() []route {
	return []route{gives(route{
		pattern: "GET /v1/tools", name: "listTools", roles: []token.Role{token.Agent},
		summary: "List the profile's tools, in the shape that a model's API takes.",
		query:   map[string]string{"format": "mcp (the default), openai (Chat Completions), openai-responses or anthropic."},
	}, g.listTools)}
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
