// Package served starts the real porta serve in a test, and plays its application, agents and people.
package served

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"porta/test/rig"
)

// NoLimits is the table that lifts the rate and the calls per turn, for a test that is not about them.
const NoLimits = "\n[limits]\nrate = \"none\"\ncalls_per_turn = \"none\"\n"

// Gateway is a running porta serve.
type Gateway struct {
	*rig.World
	URL string
	// App and Staff are tokens, named "app" and "staff".
	App, Staff string
	Client     *http.Client

	cmd            *exec.Cmd
	stdout, stderr string // Files.
}

// Start trusts a porta.toml, makes two tokens, and serves it on a free port until the test ends.
func Start(w *rig.World, toml string) *Gateway {
	w.Helper()
	w.Trust(toml)
	g := &Gateway{World: w, Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	g.App, g.Staff = g.Token("app", "app"), g.Token("staff", "staff")
	return g.Replica()
}

// Replica starts another server on the same state, with the same tokens. After Stop or Kill it is a restart.
func (g *Gateway) Replica() *Gateway {
	g.Helper()
	r := &Gateway{World: g.World, App: g.App, Staff: g.Staff, Client: g.Client, cmd: g.Command("porta", "serve", "--listen", "127.0.0.1:0")}
	stdout, stderr := g.logFile(), g.logFile()
	r.cmd.Stdout, r.cmd.Stderr, r.stdout, r.stderr = stdout, stderr, stdout.Name(), stderr.Name()
	g.Must(r.cmd.Start())
	g.Cleanup(func() {
		r.Kill()
		if messages := r.Messages(); strings.Contains(messages, "DATA RACE") || strings.Contains(messages, "panic: ") {
			g.Error(messages)
		} else if g.Failed() {
			g.Log(messages)
		}
	})
	g.Eventually("porta serve listens", func() bool {
		_, rest, _ := strings.Cut(r.Messages(), "porta: serving ")
		url, _, whole := strings.Cut(rest, "\n")
		r.URL = url
		return whole
	})
	return r
}

func (g *Gateway) logFile() *os.File {
	file, err := os.CreateTemp(g.Dir, "serve")
	g.Must(err)
	g.Cleanup(func() { file.Close() })
	return file
}

// Messages returns the server's stderr so far.
func (g *Gateway) Messages() string { return g.Read(g.stderr) }

// AccessLog returns the server's stdout so far.
func (g *Gateway) AccessLog() string { return g.Read(g.stdout) }

// Process returns the server's process.
func (g *Gateway) Process() *os.Process { return g.cmd.Process }

// Stop asks the server to end, and returns its exit code.
func (g *Gateway) Stop() int { return g.end(syscall.SIGTERM) }

// Kill ends the server as a crash would.
func (g *Gateway) Kill() { g.end(syscall.SIGKILL) }

func (g *Gateway) end(signal os.Signal) int {
	if g.cmd.ProcessState == nil {
		_ = g.cmd.Process.Signal(signal) // It may have ended by itself.
		_ = g.cmd.Wait()
	}
	return g.cmd.ProcessState.ExitCode()
}

// Token makes a token.
func (g *Gateway) Token(role, name string, flags ...string) string {
	g.Helper()
	return g.Porta(append([]string{"token", "create", "--role", role, name}, flags...)...).OK().Line()
}

// Object is a JSON object.
type Object = map[string]any

// Reply is an HTTP reply, read whole. Its status is 0 if none came.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	g *Gateway
}

// Do sends a request and holds its reply to the OpenAPI document. A body that is not a
// string is sent as JSON. Headers are pairs of name and value. Any goroutine may call it.
func (g *Gateway) Do(token, method, path string, body any, headers ...string) Reply {
	g.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, _ := json.Marshal(body)
		text = string(encoded)
	}
	r, _ := http.NewRequestWithContext(g.Context(), method, g.URL+path, strings.NewReader(text))
	r.Header.Set("Content-Type", "application/json")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := g.Client.Do(r)
	if err != nil {
		return Reply{Body: err.Error(), g: g}
	}
	defer response.Body.Close()
	var content bytes.Buffer
	if _, err := io.Copy(&content, response.Body); err != nil {
		return Reply{Body: err.Error(), g: g}
	}
	reply := Reply{response.StatusCode, response.Header, content.String(), g}
	if err := documented(r, reply); err != nil {
		g.Errorf("%s %s: the reply %d %.300s is not as docs/reference/openapi.json says: %v", method, path, reply.Status, reply.Body, err)
	}
	return reply
}

// Is ends the test unless the reply has the status, and holds each text.
func (r Reply) Is(status int, texts ...string) Reply {
	r.g.Helper()
	if r.Status != status {
		r.g.Fatalf("the status is %d, want %d: %s", r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.g.Fatalf("the reply lacks %q: %s", text, r.Body)
		}
	}
	return r
}

// Decode reads a reply as JSON.
func Decode[T any](r Reply) (value T) {
	r.g.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.g.Errorf("the reply %d is no %T: %v: %s", r.Status, value, err, r.Body)
	}
	return value
}
