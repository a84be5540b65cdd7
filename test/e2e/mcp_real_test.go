package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"porta/test/model"
	"porta/test/rig"
	"porta/test/served"
)

// mcpPackage returns the script of one of the protocol's own npm packages.
func mcpPackage(tb testing.TB, name string) string {
	tb.Helper()
	path, err := filepath.EvalSymlinks(filepath.Join(rig.Repository(), "test/tools/node_modules/@modelcontextprotocol", name, "dist/index.js"))
	if err != nil {
		rig.Missing(tb, name+" is not installed: scripts/install-test-tools installs it")
	}
	return path
}

func TestMCPConformanceIsTheServersOwn(t *testing.T) {
	t.Parallel()
	suite, node := mcpPackage(t, "conformance"), rig.Need(t, filepath.Join(rig.Repository(), ".cache/node24/bin/node"))
	server := filepath.Join(t.TempDir(), "everything-server")
	build := exec.Command("go", "build", "-ldflags=-w", "-o", server, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, revision := range []string{sessions, stateless} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			direct := startEverything(w, server, revision)
			tools := strings.Fields(connectMCP(w, &sdk.StreamableClientTransport{Endpoint: direct}, revision, nil).tools())
			toml := served.NoLimits + "[mcp.backend]\nurl = '" + direct + "'\n" + readTools(tools...) + "[profiles.all]\ntools = ['" + strings.Join(tools, "', '") + "']\n"
			toml += strings.Join([]string{"resources", "prompts", "completion", "elicitation", "sampling", "roots", ""}, " = ['backend']\n")
			g := served.Start(w, toml)
			gateway, err := url.Parse(g.URL)
			w.Must(err)
			// The suite sends no token, so this adds one, and changes nothing else.
			proxy := &httputil.ReverseProxy{
				Transport: bearer(g.Open("A-1", "all").Agent),
				Rewrite: func(r *httputil.ProxyRequest) {
					r.Out.URL.Scheme, r.Out.URL.Host = gateway.Scheme, gateway.Host
					if strings.HasPrefix(r.In.Host, "127.0.0.1:") {
						r.Out.Host = gateway.Host
					}
					if strings.HasPrefix(r.In.Header.Get("Origin"), "http://127.0.0.1:") {
						r.Out.Header.Set("Origin", g.URL)
					}
				},
				ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
			}
			through := serveUntilEnd(w, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex() // Else a quick reply can close the request's body, and cut the stream.
				proxy.ServeHTTP(w, r)
			}))
			passed := func(address string) (scenarios map[string]bool, output string) {
				output = w.Exec(node, suite, "server", "--url", address, "--requirements", revision).OK().Stdout
				scenarios = map[string]bool{}
				for _, found := range regexp.MustCompile(`(?m)^\s*✓ ([\w-]+)`).FindAllStringSubmatch(output, -1) {
					scenarios[found[1]] = true
				}
				return scenarios, output
			}
			got, output := passed(through + "/mcp")
			want, _ := passed(direct)
			for scenario := range want {
				if !got[scenario] {
					alone := w.Exec(node, suite, "server", "--url", through+"/mcp", "--scenario", scenario, "--spec-version", revision)
					t.Errorf("%s passes only directly:\n%s%s", scenario, alone.Stdout, alone.Stderr)
				}
			}
			if t.Logf("%d scenarios pass through porta, and %d directly", len(got), len(want)); len(want) < 30 {
				t.Fatal(output)
			}
		})
	}
}

func startEverything(w *rig.World, program, revision string) (url string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	address := free.Addr().String()
	w.Must(free.Close())
	server := w.Command(program, "-http", address, fmt.Sprint("-stateless=", revision == stateless))
	w.Must(server.Start())
	w.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	w.Eventually("the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

func TestRealAgentsCallToolsOverMCP(t *testing.T) {
	t.Parallel()
	eachAgent(t, func(t *testing.T, w agentWorld) {
		w = w.withKey()
		b := newMCPBackend(w.World)
		w.Trust(b.table("http", sessions) + readTools("echo") + "[tools.reboot]\nmcp = 'backend'\n")
		results := w.work(model.CallMCP("echo", `{"text":"over MCP"}`), model.CallMCP("reboot", `{}`))
		// Either agent calls only a tool that it has listed, but Codex describes one only when the model searches for it.
		if w.agent.Name == "claude" && !w.model.Saw("Does echo") || w.model.Saw("Does unlisted") || !strings.Contains(results[0], "over MCP") || !strings.Contains(results[1], "queued, not done") {
			t.Fatalf("the model was told %q, and of the tool: %t", results, w.model.Saw("Does echo"))
		}
		wantEqual(t, "reboots", b.count("reboot"), 0)
		w.Approve(w.Waiting().ID).OK()
		wantEqual(t, "reboots", b.count("reboot"), 1)
	})
}

func TestRealServersAreImportedAndWork(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	node, files, memory := rig.Need(t, "node"), mcpPackage(t, "server-filesystem"), mcpPackage(t, "server-memory")
	w.Use("node")
	w.Write("notes.txt", "in sight")
	w.Repo()
	w.Write(".env", "TOKEN=out-of-sight")
	graph := filepath.Join(w.Dir, "graph.jsonl")
	w.Write(filepath.Join(w.Home, "private.txt"), "out-of-sight")
	w.Write(filepath.Join(w.Home, "mcp.json"), fmt.Sprintf("\ufeff"+`{"mcpServers": {
		"files": {"command": %[1]q, "args": [%[2]q, "${workspaceFolder}", %[5]q]},
		"memory": {"command": %[1]q, "args": [%[3]q, "--password", "hunter2"], "env": {"MEMORY_FILE_PATH": %[4]q, "DB": "hunter3"}},
		"keyed": {"url": "https://example.com/mcp?key=hunter4"}}}`, node, files, memory, graph, w.Home))
	modules, _, _ := strings.Cut(files, "/@modelcontextprotocol")
	w.Write("porta.toml", fmt.Sprintf("[sandbox]\r\nread = [%q]\r\n", modules))

	w.Porta("init", "--from", filepath.Join(w.Home, "mcp.json")).Exits(1).Says("files has 14 tools", "memory has 9 tools", "needs DB", "keyed: its url may hold a credential").Omits("hunter")
	toml := w.Read("porta.toml")
	if strings.Contains(toml, "hunter") || strings.Count(toml, `effect = "irreversible"`) != 23 || strings.Count(toml, "walls = true") != 1 {
		t.Fatalf("it wrote:\n%s", toml)
	}
	w.Env = append(w.Env, "DB=hunter3", "MCP_MEMORY_ARG3=hunter2")
	w.Trust(strings.ReplaceAll(toml, `effect = "irreversible"`, `effect = "read"`))
	c := connectMCP(w, overStdio(w.Command("porta", "mcp")), sessions, nil)
	wantEqual(t, "tools", len(strings.Fields(c.tools())), 23)

	c.call("create_entities", `{"entities":[{"name":"router","entityType":"device","observations":["hunter3"]}]}`).is("done", "router")
	c.call("read_graph", `{}`).is("done", "*******")
	wantEqual(t, "the graph is kept", strings.Contains(w.Read(graph), "router"), true)

	at := func(path string) string { return fmt.Sprintf(`{"path":%q,"content":"written"}`, w.Path(path)) }
	c.call("read_text_file", at("notes.txt")).is("done", "in sight")
	c.call("write_file", at("new.txt")).is("done", "")
	wantEqual(t, "the new file", w.Read("new.txt"), "written")
	// The server itself allows all of the home. Only the walls are in its way.
	c.call("read_text_file", at(filepath.Join(w.Home, "private.txt"))).is("failed", "ENOENT")
	c.call("write_file", at(".git/hooks/pre-commit")).is("failed", "EROFS")
	if a := c.call("read_text_file", at(".env")); strings.Contains(a.text, "out-of-sight") {
		t.Fatal("it read a hidden file")
	}
	control := connectMCP(w, overStdio(w.Command(node, files, w.Home)), sessions, nil)
	result, err := control.CallTool(t.Context(), &sdk.CallToolParams{Name: "read_text_file", Arguments: map[string]string{"path": w.Path(".env")}})
	w.Must(err)
	wantEqual(t, "without the walls", result.Content[0].(*sdk.TextContent).Text, "TOKEN=out-of-sight")
}

func TestCodexServersAreImported(t *testing.T) {
	t.Parallel()
	w, b := rig.New(t), new(rawBackend)
	address := serveUntilEnd(w, b)
	w.Write("codex.toml", fmt.Sprintf(`model = "any"
[mcp_servers."my docs"]
url = %[1]q
http_headers = { X-Key = "hunter22" }
[mcp_servers.off]
command = "missing"
enabled = false
[mcp_servers.second]
url = %[1]q
bearer_token_env_var = "SECOND"
`, address))
	w.Env = append(w.Env, "SECOND=hunter33")
	w.Porta("init", "--from", "codex.toml").OK().Says("needs MCP_MY_DOCS_TOKEN")
	if toml := w.Read("porta.toml"); strings.Contains(toml, "hunter") || strings.Contains(toml, "missing") {
		t.Fatalf("it wrote:\n%s", toml)
	}
	w.Porta("init", "--from", "codex.toml").Exits(1).Says("has a server of that name")
	w.Porta("init", "--from", os.DevNull).Exits(2).Says("not an MCP configuration")
	w.Porta("trust", "--yes").OK()
	w.Porta("call", "echo").Fails().Says("MCP_MY_DOCS_TOKEN")
	w.Approve(w.Porta("call", "second_echo").Exits(75).Line()).OK().Says("auth=Bearer ********")
}
