package replicas

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

// headers is a transport that adds them to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// serveMCP starts the official SDK's server, and returns its table.
func serveMCP(w *rig.World, tools map[string]func(context.Context, *sdk.CallToolRequest) string) (toml string) {
	server := sdk.NewServer(&sdk.Implementation{Name: "backend"}, nil)
	for name, answer := range tools {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: answer(ctx, r)}}}, nil
		})
	}
	backend := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	w.Cleanup(backend.Close)
	return "[mcp.backend]\nrevision = '2025-11-25'\nurl = '" + backend.URL + "'\n"
}

func TestMCPNeedsNoStickiness(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	started, cancelled := make(chan bool, 1), make(chan bool, 1)
	f := served.StartFleet(w, serveMCP(w, map[string]func(context.Context, *sdk.CallToolRequest) string{
		"reboot": func(context.Context, *sdk.CallToolRequest) string { return "rebooted" },
		"greet": func(ctx context.Context, r *sdk.CallToolRequest) string {
			answer, err := r.Session.Elicit(ctx, &sdk.ElicitParams{RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)})
			if err != nil {
				return err.Error()
			}
			return fmt.Sprint("hello ", answer.Content["name"])
		},
		"slow": func(ctx context.Context, _ *sdk.CallToolRequest) string {
			started <- true
			<-ctx.Done()
			cancelled <- true
			return ""
		},
	})+`
[tools]
greet  = { mcp = "backend", effect = "read" }
slow   = { mcp = "backend", effect = "read" }
reboot = { mcp = "backend", approver = "customer", confirm = "Reboot it?" }
[profiles.p]
tools       = ["greet", "slow", "reboot"]
screen      = true
elicitation = ["backend"]
`+served.NoLimits+on(database.Postgres(t)), 3)

	name := strings.Repeat("<Owner> ", 5000) // More than PostgreSQL passes on at once.
	client := sdk.NewClient(&sdk.Implementation{Name: "client"}, &sdk.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			if strings.HasPrefix(r.Params.Message, "Reboot it?") {
				return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, nil
			}
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"name": name}}, nil
		},
	})
	for _, revision := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		session, err := client.Connect(t.Context(), &sdk.StreamableClientTransport{
			Endpoint: f.URL + "/mcp", HTTPClient: &http.Client{Transport: headers{"Authorization": "Bearer " + f.Open("A-1", "p").Agent}},
		}, &sdk.ClientSessionOptions{ProtocolVersion: revision})
		w.Must(err)
		for tool, text := range map[string]string{"greet": "hello " + name, "reboot": "rebooted"} {
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool})
			w.Must(err)
			if got := result.Content[0].(*sdk.TextContent).Text; got != text {
				t.Fatalf("in %s, %s says %.200q", revision, tool, got)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-started; cancel() }()
		_, _ = session.CallTool(ctx, &sdk.CallToolParams{Name: "slow"})
		w.Eventually("the server hears of the cancellation", func() bool { return len(cancelled) > 0 })
		<-cancelled
		w.Must(session.Close())
	}

	c, ping := f.Open("A-1", "p"), `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	f.Do(c.Agent, "POST", "/mcp", ping, "Mcp-Session-Id", "one").Is(http.StatusOK)
	f.Do(c.Agent, "DELETE", "/mcp", nil, "Mcp-Session-Id", "one").Is(http.StatusNoContent)
	for range f.Replicas {
		f.Do(c.Agent, "POST", "/mcp", ping, "Mcp-Session-Id", "one").Is(http.StatusNotFound)
	}
}
