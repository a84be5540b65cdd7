package front

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/mcp"
	"porta/internal/toolbox"
	"porta/internal/upstream"
)

// Front serves MCP to the callers of a door. One lasts through every reload.
type Front struct {
	door    *door.Door
	server  mcp.Server
	waiters waiters
}

// New returns a front for conversations.
func New(d *door.Door) *Front { return &Front{door: d} }

// NewLocal returns a front for the owner's agent. Its calls can start programs
// outside the walls, under no ceiling, so it takes few at a time.
func NewLocal(d *door.Door) *Front { return &Front{door: d, server: mcp.Server{MaxInHand: 64}} }

// Server returns the MCP server, for replicas to be joined to.
func (f *Front) Server() *mcp.Server { return &f.server }

// ServeHTTP answers POST, GET and DELETE for the Caller in the request's context. It
// caps the body itself. A stream lasts until the request's context ends.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.server.ServeHTTP(w, r, f.serviceFor(r.Context().Value(callerKey{}).(Caller)))
}

// ServeStream serves a caller over stdio, until in ends.
func (f *Front) ServeStream(ctx context.Context, in io.Reader, out io.Writer, caller Caller) error {
	return f.server.ServeStream(ctx, in, out, f.serviceFor(caller))
}

// service is the front as one caller meets it.
type service struct {
	*Front
	caller         Caller
	party, profile string
}

func (f *Front) serviceFor(caller Caller) *service {
	who := caller.Identity()
	if who.Conversation == "" {
		who.Conversation = "owner"
	}
	return &service{f, caller, who.Conversation, who.Profile}
}

// offer is what a caller's profile has in the configuration of one moment.
type offer struct {
	config.Profile
	box *toolbox.Box
}

func (s *service) offer() offer {
	box := s.caller.Box()
	return offer{box.Config.Profiles[s.profile], box}
}

func (o offer) server(name string) *upstream.Server {
	return o.box.Servers().(*upstream.Pool).Server(name)
}

// toolServers returns the servers that any of the tools is on.
func toolServers(tools []*toolbox.Tool) (names []string) {
	for _, tool := range tools {
		if name := tool.Def.MCP; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *service) Party() string { return s.party }

func (s *service) Capabilities() mcp.Object {
	o := s.offer()
	capabilities := mcp.Object{}.With("tools", []byte(`{"listChanged":true}`)).With("logging", []byte(`{}`))
	if len(o.Resources) > 0 {
		capabilities = capabilities.With("resources", []byte(`{"listChanged":true,"subscribe":true}`))
	}
	if len(o.Prompts) > 0 {
		capabilities = capabilities.With("prompts", []byte(`{"listChanged":true}`))
	}
	if len(o.Completion) > 0 {
		capabilities = capabilities.With("completions", []byte(`{}`))
	}
	return capabilities
}

func (s *service) Handle(ctx context.Context, r *mcp.Request) (mcp.Object, error) {
	v := &visit{service: s, offer: s.offer(), request: r}
	if r.Trace.Parent != "" && s.caller.Identity().Conversation != "" { // For a run it would be a way out.
		ctx = v.box.Traced(ctx, r.Trace)
	}
	switch r.Method {
	case "tools/call":
		return v.callTool(ctx)
	case "tools/list":
		return v.listTools(ctx)
	}
	switch family, _, _ := strings.Cut(r.Method, "/"); family {
	case "resources":
		return v.pass(ctx, v.Resources)
	case "prompts":
		return v.pass(ctx, v.Prompts)
	case "completion":
		return v.pass(ctx, v.Completion)
	}
	return nil, mcp.NoMethod(r.Method)
}
