package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"porta/test/rig"
	"porta/test/served"
)

const (
	stateless = "2026-07-28"
	sessions  = "2025-11-25"
	oldest    = "2025-06-18"
)

// mcpBackend is a server made with the official SDK. It runs in the test, also when porta starts it as a command.
type mcpBackend struct {
	*sdk.Server
	w *rig.World

	mu    sync.Mutex
	calls []string
	conns []net.Conn
}

type toolHandler = func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error)

func newMCPBackend(w *rig.World) *mcpBackend {
	b := &mcpBackend{w: w, Server: sdk.NewServer(&sdk.Implementation{Name: "backend"}, &sdk.ServerOptions{
		PageSize:           2,
		SubscribeHandler:   func(context.Context, *sdk.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
	})}
	for _, name := range []string{"echo", "reboot", "unlisted"} {
		b.tool(name, "Does "+name, echoArguments)
	}
	return b
}

func echoArguments(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	return textResult(string(r.Params.Arguments)), nil
}

func textResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func (b *mcpBackend) tool(name, description string, handle toolHandler) {
	schema := json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`)
	b.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: schema}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		b.mu.Lock()
		b.calls = append(b.calls, name)
		b.mu.Unlock()
		return handle(ctx, r)
	})
}

func (b *mcpBackend) count(tool string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(strings.Join(b.calls, " "), tool)
}

// table returns [mcp.backend], over "http" or "stdio".
func (b *mcpBackend) table(transport, revision string) string {
	table := "[mcp.backend]\n"
	if revision != stateless {
		table += "revision = '" + revision + "'\n"
	}
	if transport == "http" {
		handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return b.Server },
			&sdk.StreamableHTTPOptions{Stateless: revision == stateless, PropagateRequestCancellation: true})
		return table + "url = '" + serveUntilEnd(b.w, handler) + "'\n"
	}
	socket := filepath.Join(b.w.Dir, "backend.sock")
	listener, err := net.Listen("unix", socket)
	b.w.Must(err)
	b.w.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			b.mu.Lock()
			b.conns = append(b.conns, conn)
			b.mu.Unlock()
			go func() { _ = b.Run(b.w.Context(), &sdk.IOTransport{Reader: conn, Writer: conn}) }()
		}
	}()
	return table + fmt.Sprintf("command = [%q, '-t0', 'STDIO', 'UNIX-CONNECT:%s']\n", rig.Need(b.w, "socat"), socket)
}

// crash ends every command that porta has started for the backend.
func (b *mcpBackend) crash() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.conns {
		conn.Close()
	}
}

func serveUntilEnd(w *rig.World, handler http.Handler) (url string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return w.Context() }
	server.Start()
	w.Cleanup(server.Close)
	return server.URL
}

func readTools(names ...string) (toml string) {
	for _, name := range names {
		toml += "[tools." + name + "]\nmcp = 'backend'\neffect = 'read'\n"
	}
	return toml
}

// mcpClient is the official SDK's client, connected to porta.
type mcpClient struct {
	*sdk.ClientSession
	w *rig.World
}

func connectMCP(w *rig.World, transport sdk.Transport, revision string, options *sdk.ClientOptions) mcpClient {
	w.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "client"}, options).Connect(w.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	w.Must(err)
	w.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		w.Fatalf("porta speaks %s, want %s", got, revision)
	}
	return mcpClient{session, w}
}

func overStdio(cmd *exec.Cmd) sdk.Transport { return &sdk.CommandTransport{Command: cmd} }

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func overHTTP(g *served.Gateway, c served.Conversation) sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: g.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(c.Agent)}}
}

func (c mcpClient) tools() string {
	c.w.Helper()
	var names []string
	for tool, err := range c.Tools(c.w.Context(), nil) {
		c.w.Must(err)
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// toolAnswer is a tool's result. Its state is "done" unless porta says otherwise.
type toolAnswer struct {
	tb                         testing.TB
	text, state, request, rule string
}

func (c mcpClient) call(tool, arguments string) toolAnswer {
	c.w.Helper()
	result, err := c.CallTool(c.w.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	c.w.Must(err)
	return answerOf(c.w, result)
}

func answerOf(tb testing.TB, result *sdk.CallToolResult) toolAnswer {
	tb.Helper()
	a := toolAnswer{tb: tb, state: "done"}
	for _, content := range result.Content {
		a.text += content.(*sdk.TextContent).Text
	}
	if decision, ok := result.Meta["porta/decision"].(map[string]any); ok {
		a.state, _ = decision["state"].(string)
		a.request, _ = decision["request"].(string)
		a.rule, _ = decision["rule"].(string)
	}
	if result.IsError == (a.state == "done") || result.Meta["porta/trace_id"] == nil {
		tb.Fatalf("the result is marked wrongly: %+v, %+v", result, a)
	}
	return a
}

func (a toolAnswer) is(state, saying string) toolAnswer {
	a.tb.Helper()
	if a.state != state || !strings.Contains(a.text, saying) {
		a.tb.Fatalf("the call is %s: %.500q; want %s, saying %q", a.state, a.text, state, saying)
	}
	return a
}

func wantEqual[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: %v, want %v", what, got, want)
	}
}

// receive waits for a value, for as long as a busy machine could need.
func receive[T any](w *rig.World, what string, from <-chan T) (value T) {
	w.Helper()
	w.Eventually(what, func() bool {
		select {
		case value = <-from:
			return true
		default:
			return false
		}
	})
	return value
}
