package toolbox

import (
	"context"

	"porta/internal/request"
)

// serverTool is the Backend of a tool on an MCP server.
type serverTool struct {
	servers      Servers
	server, name string
}

func (s serverTool) Describe(request.Call) (request.Plan, error) {
	return request.Plan{Destination: s.name + " on the MCP server " + s.server}, nil
}

// Prepare has nothing to do: planning has already reached the server.
func (serverTool) Prepare(context.Context) error { return nil }

func (s serverTool) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	return s.servers.Call(ctx, s.server, s.name, r.Args)
}
