//go:build linux

// Package limits gives the real porta every kind of input at any size, under a cap on its memory.
// Its tests hold docs/reference/limits.md, and a benchmark times the same inputs.
package limits

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"

	"porta/internal/state"
	"porta/test/relayed"
	"porta/test/rig"
	"porta/test/served"
)

// MemoryCap is the writable memory that each process may map. The kernel refuses more, and a Go program then dies.
const MemoryCap = 768 << 20

// Site is one owner's workspace, with a tool of each kind. Its servers start when they are first needed.
type Site struct {
	*rig.World
	// Cap is MemoryCap, unless a control lowers it.
	Cap uint64

	gateway func() *served.Gateway
	relay   func() (*relayed.Relay, *relayed.Client)
	worker  func() *relayed.Daemon
}

// talkativeCodex sends one notification, as long as the workspace's file "size" says, and ends.
const talkativeCodex = `#!/bin/sh
read -r request
printf '{"method":"talk","params":"'; head -c "$(cat size)" /dev/zero | tr '\0' x; echo '"}'
`

const siteConfig = `
[tools.keep]
args    = { file = "file" }
command = ["/bin/true", "{args.file}"]
[tools.note]
args    = { text = "text" }
command = ["/bin/true"]
[apis.backend]
url    = "%[1]s"
secret = { env = "KEY" }
allow  = ["GET /**"]
ask    = ["POST /write"]
[apis.model]
url    = "%[1]s"
secret = { env = "KEY" }
allow  = ["POST /v1/responses"]
meter  = "openai"
[mcp.backend]
url = "%[1]s/mcp"
[tools.fill]
mcp    = "backend"
effect = "read"
[tools.fetch]
http   = { api = "backend", method = "GET", path = "/fill/{args.n}" }
args   = { n = "int" }
effect = "read"
[ceilings]
tokens         = "none"
tokens_per_day = "none"
[collections.public]
owners = ["staff"]
[profiles.customer]
tools = ["fill", "fetch"]
apis  = ["model"]
[limits]
rate           = "none"
calls_per_turn = "none"
tokens_per_day = "none"
`

// NewSite trusts the workspace's porta.toml.
func NewSite(w *rig.World) *Site {
	s := &Site{World: w, Cap: MemoryCap}
	backend := Backend(w)
	w.Env = append(w.Env, "KEY=the-real-key", "BACKEND="+backend)
	config := fmt.Sprintf(siteConfig, backend)
	w.Trust(config)
	s.gateway = sync.OnceValue(func() *served.Gateway {
		g := served.Start(w, config)
		s.confine(g.Process())
		return g
	})
	s.relay = sync.OnceValues(func() (*relayed.Relay, *relayed.Client) {
		r := relayed.Start(w.In("../relay"), `rate = "none"`)
		s.confine(r.Process())
		return r, r.SignIn()
	})
	s.worker = sync.OnceValue(func() *relayed.Daemon {
		r, _ := s.relay()
		w.Write("../bin/codex", talkativeCodex)
		w.Must(os.Chmod(w.Path("../bin/codex"), 0o755))
		w.OnPath("../bin")
		worker := relayed.StartWorker(w, r.URL, r.WorkerToken)
		s.confine(worker.Process())
		return worker
	})
	return s
}

func (s *Site) confine(server *os.Process) {
	s.Must(unix.Prlimit(server.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: s.Cap, Max: s.Cap}, nil))
}

// Backend serves as many bytes as it is asked for: at /fill/N, and by the MCP tool fill {n}.
// Any other path gets a JSON document with ?fill=N bytes in it, which with ?stream is one event.
func Backend(w *rig.World) (url string) {
	server := sdk.NewServer(&sdk.Implementation{Name: "backend"}, nil)
	fill := &sdk.Tool{Name: "fill", InputSchema: json.RawMessage(`{"type":"object","additionalProperties":true}`)}
	server.AddTool(fill, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var args struct{ N int }
		err := json.Unmarshal(r.Params.Arguments, &args)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "filled " + strings.Repeat("x", args.N)}}}, err
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: 16 * mib,
	}))
	mux.HandleFunc("/fill/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		_, _ = io.Copy(w, padded("filled ", "x", n, "")) // porta hangs up on too much.
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		query := r.URL.Query()
		n, _ := strconv.Atoi(query.Get("fill"))
		if query.Has("stream") {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.Copy(w, padded(`data: {"answered":"`, prose, n, "\"}\n\n"))
		} else {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.Copy(w, padded(`{"answered":"`, prose, n, `"}`))
		}
	})
	backend := httptest.NewServer(mux)
	w.Cleanup(backend.Close)
	return backend.URL
}

// padded is n bytes of a filler between two texts. They are made as they are read.
func padded(before, filler string, n int, after string) io.Reader {
	return io.MultiReader(strings.NewReader(before), io.LimitReader(&cycle{block: strings.Repeat(filler, 4096)}, int64(n)), strings.NewReader(after))
}

type cycle struct {
	block string
	at    int
}

func (c *cycle) Read(p []byte) (int, error) {
	n := copy(p, c.block[c.at:])
	c.at = (c.at + n) % len(c.block)
	return n, nil
}

// shell runs a script under the cap, and returns what it printed and its exit code.
func (s *Site) shell(script string, input io.Reader) string {
	cmd := s.Command("sh", "-c", fmt.Sprintf("ulimit -d %d\n%s", s.Cap>>10, script))
	cmd.Stdin = input
	result := s.Start(cmd)()
	return fmt.Sprintf("%s%sexit %d", result.Stderr, result.Stdout, result.Code)
}

// inRun is shell, behind the walls.
func (s *Site) inRun(script string, input io.Reader) string {
	s.Write("script", script)
	return s.shell(`exec porta run -- sh script "$BACKEND"`, input)
}

// push prepares a new repository by a script, and pushes from it in a run.
func (s *Site) push(prepare, refs string) string {
	repo := s.In("../repo-" + state.NewID()).Repo()
	repo.Shell("git init -q --bare $PWD.git && git remote add origin $PWD.git && " + prepare).OK()
	return s.shell("cd "+repo.Workspace+" && porta run -- git push origin"+refs, nil)
}

// file writes content to a path. One that is to be Endless gets its start, and then a hole.
func (s *Site) file(path, before, filler string, n int) {
	content, _ := io.ReadAll(padded(before, filler, n%Endless, ""))
	s.Write(path, string(content))
	if n == Endless {
		s.Must(os.Truncate(s.Path(path), Endless))
	}
}

// post sends a body of no stated length, so that the server must count it. It returns the status and the reply.
func (s *Site) post(url, token string, body io.Reader, headers ...string) string {
	r, err := http.NewRequestWithContext(s.Context(), http.MethodPost, url, body)
	s.Must(err)
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body) // A server that refuses a body may hang up once it has said so.
	return fmt.Sprintf("status %d: %s", reply.StatusCode, text)
}

// agent posts as the agent of a new conversation.
func (s *Site) agent(path string, body io.Reader) string {
	g := s.gateway()
	return s.post(g.URL+path, g.Open("A-1", "customer").Agent, body)
}

// app posts as the application, to a new conversation.
func (s *Site) app(path string, body io.Reader) string {
	g := s.gateway()
	return s.post(g.URL+"/v1/conversations/"+g.Open("A-1", "customer").ID+path, g.App, body)
}
