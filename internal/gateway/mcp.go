package gateway

import (
	"encoding/json"
	"net/http"
	"reflect"

	"porta/internal/front"
	"porta/internal/token"
)

func (g *gateway) mcpRoutes() []route {
	post := route{roles: []token.Role{token.Agent}, takesOAuth: true, maxBody: maxCallBody, lasts: isMCPStream, serve: g.serveMCP}
	get, end := post, post
	post.pattern, post.name, post.summary = "POST /mcp", "mcpSend", "MCP over Streamable HTTP, showing only the profile's tools."
	post.body, post.reply = reflect.TypeFor[json.RawMessage](), reflect.TypeFor[json.RawMessage]()
	get.pattern, get.name, get.summary, get.mediaType = "GET /mcp", "mcpListen", "An MCP session's stream of notifications.", "text/event-stream"
	end.pattern, end.name, end.summary, end.status = "DELETE /mcp", "mcpEnd", "End an MCP session.", http.StatusNoContent
	return []route{post, get, end}
}

func isMCPStream(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen"
}

func (g *gateway) serveMCP(x *exchange) error {
	g.front.ServeHTTP(x.w, x.r.WithContext(front.WithCaller(x.ctx, agent{g, x})))
	return nil
}
