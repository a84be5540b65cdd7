//go:build bench && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"porta/internal/mcp"
	"porta/internal/state"
	"porta/test/rig"
	"porta/test/served"
)

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

var untimedRoutes = map[string]string{"GET /mcp": "it is a stream, which stays open"}

// A caller sends requests, and remembers the size of the last exchange.
type caller struct {
	*rig.World
	url            string
	client         *http.Client
	sent, received int
}

func newCaller(w *rig.World, url string) *caller {
	return &caller{World: w, url: url, client: &http.Client{Transport: new(http.Transport)}}
}

func (c *caller) world() *rig.World { return c.World }

// send returns a use of a route, whose reply must have a status and say something. A body is a string, a form, or made JSON.
// Header is pairs of name and value.
func (c *caller) send(token, method, path string, body any, status int, says string, header ...string) func() {
	text, kind := "", "application/json"
	switch body := body.(type) {
	case nil:
	case string:
		text = body
	case url.Values:
		text, kind = body.Encode(), "application/x-www-form-urlencoded"
	default:
		encoded, err := json.Marshal(body)
		c.Must(err)
		text = string(encoded)
	}
	r, err := http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(text))
	c.Must(err)
	if r.Header.Set("Content-Type", kind); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return func() {
		response, err := c.client.Transport.RoundTrip(r)
		c.Must(err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if c.Must(err); response.StatusCode != status || !bytes.Contains(reply, []byte(says)) {
			c.Fatalf("%s %s gives %d %.300s, want %d and %q", method, path, response.StatusCode, reply, status, says)
		}
		c.sent, c.received = len(text), len(reply)
	}
}

// serveBare reads a request, and replies with as many bytes as its query says.
func serveBare(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	size, _ := strconv.Atoi(r.URL.RawQuery)
	_, _ = w.Write(make([]byte, size))
}

// bareExchange is the peer of a route: as many bytes each way as c last moved, with a server that does nothing.
func bareExchange(b *testing.B, c *caller) func(*testing.B) func() {
	server := httptest.NewServer(http.HandlerFunc(serveBare))
	b.Cleanup(server.Close)
	bare := newCaller(c.World, server.URL)
	return func(*testing.B) func() {
		return bare.send("", "POST", fmt.Sprint("/?", c.received), strings.Repeat("a", c.sent), 200, "")
	}
}

// A helpdesk is a home's gateway, with a conversation that is open.
type helpdesk struct {
	*caller
	home   *home
	server *served.Gateway
	chat   served.Conversation
	editor string
}

func newHelpdesk(h *home) *helpdesk {
	server := served.Start(h.World, h.toml)
	return &helpdesk{newCaller(h.World, server.URL), h, server, server.Open("A-1", "customer"), server.Token("staff", "editor")}
}

// BenchmarkRoutes times each route of the gateway, one request at a time, beside a bare HTTP exchange. Run it with -benchtime 1x.
func BenchmarkRoutes(b *testing.B) {
	jobs := slices.Concat(agentRoutes(), applicationRoutes(), staffRoutes())
	cover(b, documentedRoutes(rig.New(b)), names(jobs), untimedRoutes)
	freshHome, agedHome := homes(b)
	fresh, aged := newHelpdesk(freshHome), newHelpdesk(agedHome)
	contest[*helpdesk]{
		fresh: fresh, aged: aged, peer: bareExchange(b, fresh.caller), patience: 300 * time.Millisecond,
		cpu: func(d *helpdesk) time.Duration { return processCPU(d.World, d.server.Process().Pid) },
	}.time(b, jobs...)
}

func documentedRoutes(w *rig.World) (all []string) {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	w.Must(json.Unmarshal([]byte(w.Read(filepath.Join(rig.Repository(), "docs/reference/openapi.json"))), &document))
	for path, methods := range document.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	return all
}

func toolCall(tool string, args served.Object) served.Object {
	return served.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": served.Object{"name": tool, "arguments": args}}
}

// queue makes a request that waits for staff, and returns its id and its hash.
func (d *helpdesk) queue(size int) (id string, shown served.Object) {
	id = d.server.Open(state.NewID(), "customer").Call("refund", served.Object{"text": d.home.text(size)}).Is("waiting").Request
	return id, served.Object{"hash": served.Decode[rig.Request](d.server.Do(d.server.Staff, "GET", "/v1/requests/"+id, nil).Is(200)).Hash}
}

// standing returns the one request of the open conversation's, which nobody answers.
func (d *helpdesk) standing() (id string) {
	return d.chat.Call("refund", served.Object{"text": "Once."}).Is("waiting").Request
}

// bothSizes returns a job on a small input, and one on a large.
func bothSizes[M any](name string, prepare func(m M, size int) func()) []job[M] {
	return []job[M]{
		{name, func(m M) func() { return prepare(m, small) }},
		{name + ", 100 KB", func(m M) func() { return prepare(m, large) }},
	}
}

func agentRoutes() []job[*helpdesk] {
	jobs := []job[*helpdesk]{
		{"GET /v1/tools", func(d *helpdesk) func() { return d.send(d.chat.Agent, "GET", "/v1/tools", nil, 200, "refund") }},
		{"POST /mcp, tools/list", func(d *helpdesk) func() { return d.send(d.chat.Agent, "POST", "/mcp", listTools, 200, "refund") }},
		{"DELETE /mcp", func(d *helpdesk) func() {
			const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench"}}}`
			session := d.server.Do(d.chat.Agent, "POST", "/mcp", hello).Is(200).Header.Get(mcp.HeaderSession)
			return d.send(d.chat.Agent, "DELETE", "/mcp", nil, 204, "", mcp.HeaderSession, session)
		}},
		{"GET /v1/outcomes/{request}", func(d *helpdesk) func() {
			return d.send(d.chat.Agent, "GET", "/v1/outcomes/"+d.standing(), nil, 200, "waiting")
		}},
	}
	for _, tool := range [][3]string{{"a read", "read", "echoed"}, {"a write", "write", "echoed"}, {"a request", "refund", "waiting"}} {
		agent := func(d *helpdesk) string {
			if tool[1] == "refund" { // One account may have only so many waiting.
				return d.server.Open(state.NewID(), "customer").Agent
			}
			return d.chat.Agent
		}
		jobs = slices.Concat(jobs, bothSizes("POST /mcp, "+tool[0], func(d *helpdesk, size int) func() {
			return d.send(agent(d), "POST", "/mcp", toolCall(tool[1], served.Object{"text": d.home.text(size)}), 200, tool[2])
		}), bothSizes("POST /v1/calls, "+tool[0]+" with an id", func(d *helpdesk, size int) func() {
			call := served.Object{"id": state.NewID(), "name": tool[1], "arguments": served.Object{"text": d.home.text(size)}}
			return d.send(agent(d), "POST", "/v1/calls", call, 200, tool[2])
		}))
	}
	jobs = append(jobs, job[*helpdesk]{"GET /v1/apis/{name}/{path}", func(d *helpdesk) func() {
		return d.send(d.chat.Agent, "GET", "/v1/apis/plain/page", nil, 200, "")
	}})
	for _, method := range []string{"POST", "PUT", "PATCH"} {
		jobs = append(jobs, bothSizes(method+" /v1/apis/{name}/{path}", func(d *helpdesk, size int) func() {
			return d.send(d.chat.Agent, method, "/v1/apis/plain/page", served.Object{"text": d.home.text(size)}, 200, "")
		})...)
	}
	return jobs
}

func applicationRoutes() []job[*helpdesk] {
	const all = "/v1/conversations"
	turn := func(size int) func(*helpdesk) func() {
		return func(d *helpdesk) func() {
			return d.send(d.server.App, "POST", all+"/"+d.chat.ID+"/turns", served.Object{"message": d.home.text(size)}, 201, "")
		}
	}
	jobs := []job[*helpdesk]{
		{"POST " + all, func(d *helpdesk) func() {
			return d.send(d.server.App, "POST", all, served.Object{"account": "A-2", "profile": "customer"}, 201, "agent_token")
		}},
		{"GET " + all + "/{id}", func(d *helpdesk) func() { return d.send(d.server.App, "GET", all+"/"+d.chat.ID, nil, 200, d.chat.ID) }},
		{"DELETE " + all + "/{id}", func(d *helpdesk) func() {
			return d.send(d.server.App, "DELETE", all+"/"+d.server.Open("A-2", "customer").ID, nil, 204, "")
		}},
		{"POST " + all + "/{id}/turns", turn(small)},
		{"POST " + all + "/{id}/turns, 8 KB", turn(8000)},
	}
	for _, path := range []string{"/healthz", "/readyz", "/v1/openapi.json"} {
		jobs = append(jobs, job[*helpdesk]{"GET " + path, func(d *helpdesk) func() { return d.send("", "GET", path, nil, 200, "") }})
	}
	return append(jobs, bothSizes("POST "+all+"/{id}/replies", func(d *helpdesk, size int) func() {
		return d.send(d.server.App, "POST", all+"/"+d.chat.ID+"/replies", served.Object{"text": d.home.text(size)}, 200, "router")
	})...)
}

func staffRoutes() []job[*helpdesk] {
	const named, public = "/v1/collections/{collection}", "/v1/collections/public"
	get := func(name, path, says string) job[*helpdesk] {
		return job[*helpdesk]{"GET " + name, func(d *helpdesk) func() {
			d.standing()
			return d.send(d.server.Staff, "GET", path, nil, 200, says)
		}}
	}
	answer := func(verb, state string) []job[*helpdesk] {
		return bothSizes("POST /v1/requests/{id}/"+verb, func(d *helpdesk, size int) func() {
			id, shown := d.queue(size)
			return d.send(d.server.Staff, "POST", "/v1/requests/"+id+"/"+verb, shown, 200, state)
		})
	}
	return slices.Concat([]job[*helpdesk]{
		get("/metrics", "/metrics", "porta_"),
		get("/v1/requests, all that the routes above queued", "/v1/requests", "refund"),
		get("/v1/requests, of one account", "/v1/requests?account=A-1", "refund"),
		get(named+"/documents", public+"/documents", "Article"),
		get(named+"/search", public+"/search?query=router", "blinking"),
		{"POST " + named + "/renewals", func(d *helpdesk) func() {
			return d.send(d.editor, "POST", public+"/renewals", served.Object{"names": []string{d.home.document()}}, 200, "request")
		}},
		{"POST " + named + "/removals", func(d *helpdesk) func() {
			return d.send(d.editor, "POST", public+"/removals", served.Object{"name": d.home.document()}, 200, "request")
		}},
	}, bothSizes("POST "+named+"/documents", func(d *helpdesk, size int) func() {
		documents := []served.Object{{"name": "new.md", "text": d.home.text(size)}}
		return d.send(d.editor, "POST", public+"/documents", served.Object{"documents": documents}, 200, "request")
	}), bothSizes("GET /v1/requests/{id}", func(d *helpdesk, size int) func() {
		id, _ := d.queue(size)
		return d.send(d.server.Staff, "GET", "/v1/requests/"+id, nil, 200, id)
	}), answer("approve", "done"), answer("deny", "denied"))
}
