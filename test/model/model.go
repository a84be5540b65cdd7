// Package model lets tests drive the real Codex and Claude Code with no
// network: a scripted model that speaks both vendors' protocols, a stand-in for
// the vendors' hosts, and the pinned agents themselves.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Script is what the model does with each prompt: it has the agent run
// Commands in its shell, one a reply, and then says Final.
type Script struct {
	Commands []string
	Final    string // "done" if empty
	Loop     bool   // start Commands again instead of finishing
	Usage    Usage  // of each reply; a few tokens if zero

	// BeforeReply, if set, is called with the index of the command about to be
	// sent; len(Commands) stands for the final message.
	BeforeReply func(step int)
}

// CallMCP returns what stands among a Script's commands for a call, with JSON arguments, of a tool on the MCP server porta.
func CallMCP(tool, arguments string) string { return mcpMark + tool + " " + arguments }

const mcpMark = "\x00" // No command can hold it.

// Escalate returns what stands among a Script's commands for one that Codex is to run outside its own sandbox.
func Escalate(command string) string { return escalateMark + command }

const escalateMark = "\x01"

func (r reply) mcpCall() (tool, arguments string, isCall bool) {
	call, isCall := strings.CutPrefix(r.command, mcpMark)
	tool, arguments, _ = strings.Cut(call, " ")
	return tool, arguments, isCall
}

// Usage is the tokens that one reply reports. Input leaves out Cached.
type Usage struct{ Input, Cached, Output int }

// A Request is one call that the model received.
type Request struct {
	Host, Path string
	Credential string // the API key or bearer token
	Header     http.Header
	Body       string // whole: instructions, prompt, history and tools
}

// A Model serves POST …/responses as OpenAI does and POST …/messages as
// Anthropic does. It finds its place in the script from the conversation it is
// sent, so one Model serves any number of runs.
type Model struct {
	URL string // http://127.0.0.1:PORT, with no /v1

	mu           sync.Mutex
	script       Script
	requests     []Request
	results      []string
	answered     map[string]bool // ids of the calls whose results are recorded
	replies      int
	limitedUntil time.Time
}

// New starts a model on loopback that lasts until the test ends.
func New(tb testing.TB, script Script) *Model {
	m := &Model{script: script, answered: map[string]bool{}}
	server := httptest.NewServer(m)
	tb.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Play replaces the script and forgets what was recorded.
func (m *Model) Play(script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.requests, m.results = script, nil, nil
}

// LimitUntil answers as a subscription whose usage limit resets at t.
func (m *Model) LimitUntil(t time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limitedUntil = t
}

// Requests returns the calls received so far, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Results returns what the agent reported of each command, in order.
func (m *Model) Results() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.results)
}

// Credentials returns each distinct credential received, in order.
func (m *Model) Credentials() []string {
	var seen []string
	for _, r := range m.Requests() {
		if !slices.Contains(seen, r.Credential) {
			seen = append(seen, r.Credential)
		}
	}
	return seen
}

// Saw reports whether text stood in any request: in the instructions, a prompt
// or a result. It should hold nothing that JSON would escape.
func (m *Model) Saw(text string) bool {
	return slices.ContainsFunc(m.Requests(), func(r Request) bool { return strings.Contains(r.Body, text) })
}

// A protocol is one vendor's wire format.
type protocol interface {
	read(body []byte) (conversation, error)
	write(w http.ResponseWriter, r reply)
	whole(r reply) object
	writeLimit(w http.ResponseWriter, resets time.Time)
}

// A conversation is what the script needs to know of a request.
type conversation struct {
	aside    bool   // the agent's own errand, such as naming the session
	lastCall string // id of the model's latest call, or "" if it has spoken since
	result   string // of that call
}

// A reply is a command to run or, if there is none, text.
type reply struct {
	id, command, text string
	usage             Usage
}

// callID carries a call's step, and a serial number that makes it unique.
const callID = "call_%d_%d"

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var p protocol
	switch {
	case r.Header.Get("Upgrade") != "":
		http.Error(w, "no WebSocket here", http.StatusUpgradeRequired)
		return
	case strings.HasSuffix(r.URL.Path, "/responses"):
		p = openAI{}
	case strings.HasSuffix(r.URL.Path, "/messages"):
		p = anthropic{}
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		p = chat{}
	default:
		http.NotFound(w, r)
		return
	}
	body, err := readBody(r)
	var c conversation
	if err == nil {
		c, err = p.read(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	m.mu.Lock()
	m.requests = append(m.requests, Request{r.Host, r.URL.Path, credential(r), r.Header, string(body)})
	if c.lastCall != "" && !m.answered[c.lastCall] {
		m.answered[c.lastCall] = true
		m.results = append(m.results, c.result)
	}
	m.replies++
	script, serial, limitedUntil := m.script, m.replies, m.limitedUntil
	m.mu.Unlock()

	if time.Now().Before(limitedUntil) {
		p.writeLimit(w, limitedUntil)
		return
	}
	if wantsWhole(body) {
		writeJSON(w, http.StatusOK, p.whole(script.next(c, serial)))
		return
	}
	p.write(w, script.next(c, serial))
}

func (s Script) next(c conversation, serial int) reply {
	var step, earlier int
	if _, err := fmt.Sscanf(c.lastCall, callID, &step, &earlier); err == nil {
		step++
	}
	if s.Loop {
		step %= len(s.Commands)
	}
	r := reply{
		id:    fmt.Sprintf(callID, step, serial),
		text:  cmp.Or(s.Final, "done"),
		usage: cmp.Or(s.Usage, Usage{Input: 9, Output: 5}),
	}
	if c.aside {
		return r
	}
	if s.BeforeReply != nil {
		s.BeforeReply(step)
	}
	if step < len(s.Commands) {
		r.command = s.Commands[step]
	}
	return r
}

func credential(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// object is a JSON object on its way out.
type object = map[string]any

func encode(v object) string {
	data, _ := json.Marshal(v) // Only strings, numbers and booleans get here.
	return string(data)
}

func writeJSON(w http.ResponseWriter, status int, v object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(v))
}

// writeEvents streams events, each named by its "type", as both vendors do.
func writeEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e["type"], encode(e))
		_ = http.NewResponseController(w).Flush()
	}
}
