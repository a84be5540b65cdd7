package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/request"
	"porta/test/rig"
	"porta/test/served"
)

// inFlight keeps the servers busy. More would only open connections to PostgreSQL, which is the dearest part of a kill.
const inFlight = 12

// A client is the application, its agents and its people. It asks again whenever that is safe. Any goroutine may use it.
type client struct {
	*rig.World
	*history
	url, app, staff string
	http            *http.Client
	// pace is called before each call, and failed before each further try.
	pace, failed func()
	// fresh bounds the first tries in flight. A repeat can wait seconds for an attempt that died, and holds up nobody.
	fresh chan struct{}

	conversations, made atomic.Int64 // Of requests, made counts those that it was told of.
}

// newClient starts a bank, trusts its configuration and makes tokens. With no database, that is SQLite.
func newClient(w *rig.World, database string) *client {
	c := &client{World: w, history: new(history), pace: func() {}, failed: func() {}, fresh: make(chan struct{}, inFlight)}
	c.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: time.Minute}
	w.Cleanup(c.http.CloseIdleConnections)
	w.Trust(bankConfig(openBank(w, c.history), database))
	tokens := served.Gateway{World: w}
	c.app, c.staff = tokens.Token("app", "app"), tokens.Token("staff", "staff")
	return c
}

// A reply has the fields of every reply that the client reads.
type reply struct {
	status int

	ID, Hash string
	State    request.State
	Agent    string `json:"agent_token"`
	Confirm  string `json:"confirm_token"`
	Result   *reply // Over MCP.
	Meta     struct {
		Decision struct {
			State         request.State
			Request, Rule string
		} `json:"porta/decision"`
	} `json:"_meta"`
}

// try returns the status 0 unless a whole reply came.
func (c *client) try(token, method, path string, body served.Object) (r reply) {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	out, _ := http.NewRequestWithContext(c.Context(), method, c.url+path, bytes.NewReader(text))
	out.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := c.http.Do(out)
	if err != nil {
		return r
	}
	defer response.Body.Close()
	if whole, err := io.ReadAll(response.Body); err == nil {
		r.status = response.StatusCode
		_ = json.Unmarshal(whole, &r) // A field of another type is one that it does not read, and some replies are empty.
	}
	return r
}

func (c *client) firstTry(token, method, path string, body served.Object) reply {
	c.fresh <- struct{}{}
	defer func() { <-c.fresh }()
	return c.try(token, method, path, body)
}

// insist tries until porta answers, and fails the test unless that is with success or a conflict.
func (c *client) insist(token, method, path string, body served.Object) reply {
	r, deadline := c.firstTry(token, method, path, body), time.Now().Add(2*time.Minute)
	for pause := 5 * time.Millisecond; r.status == 0 || r.status >= http.StatusInternalServerError; pause = min(2*pause, 500*time.Millisecond) {
		if time.Now().After(deadline) || c.Context().Err() != nil {
			break
		}
		c.failed()
		time.Sleep(pause)
		r = c.try(token, method, path, body)
	}
	ended := method == http.MethodDelete && r.status == http.StatusNotFound
	if r.status/100 != 2 && r.status != http.StatusConflict && !ended {
		c.Errorf("%s %s: the status is %d", method, path, r.status)
	}
	return r
}

type conversation struct {
	*client
	id, account, agent, confirm string
	tainted                     bool
	during                      string
}

// open opens a conversation, and starts its one turn.
func (c *client) open(account string) *conversation {
	opened := c.insist(c.app, "POST", "/v1/conversations", served.Object{"account": account, "profile": "customer"})
	c.insist(c.app, "POST", "/v1/conversations/"+opened.ID+"/turns", served.Object{"message": "Hello"})
	return &conversation{client: c, id: opened.ID, account: account, agent: opened.Agent, confirm: opened.Confirm}
}

func (v *conversation) end() { v.insist(v.app, "DELETE", "/v1/conversations/"+v.id, nil) }

func (v *conversation) prepare(t *tool, cents int64) *call {
	v.pace()
	c := &call{order: order{Cents: cents, Account: v.account}, tool: t, turn: v.id, tainted: v.tainted, during: v.during}
	v.begin(c)
	return c
}

func (c *call) params() served.Object {
	return served.Object{"name": c.tool.name, "arguments": served.Object{"n": c.N, "cents": c.Cents}}
}

// call makes a function call.
func (v *conversation) call(t *tool, cents int64) *call {
	c := v.prepare(t, cents)
	v.send(c)
	return c
}

// send sends a call under its id, for the first time or again.
func (v *conversation) send(c *call) {
	body := c.params()
	body["id"] = strconv.Itoa(c.N)
	if r := v.insist(v.agent, "POST", "/v1/calls", body); r.status == http.StatusOK {
		v.hear(c, r)
	}
}

// callOverMCP tries once, since there a second try would be another call.
func (v *conversation) callOverMCP(t *tool, cents int64) *call {
	c := v.prepare(t, cents)
	r := v.firstTry(v.agent, "POST", "/mcp", served.Object{"jsonrpc": "2.0", "id": c.N, "method": "tools/call", "params": c.params()})
	if r.status == http.StatusOK && r.Result != nil {
		v.hear(c, *r.Result)
	}
	return c
}

func (v *conversation) hear(c *call, r reply) {
	state := cmp.Or(r.Meta.Decision.State, request.Done)
	if state == refused && r.Meta.Decision.Rule == "error" {
		state = unrecorded
	}
	if len(c.told) == 0 && !c.tool.read && (state == request.Done || r.Meta.Decision.Request != "") {
		v.made.Add(1)
	}
	c.request = cmp.Or(c.request, r.Meta.Decision.Request)
	v.tainted = v.tainted || c.tool == mail && state == request.Done
	v.tell(c, state)
}

// answer gives all the answers at once, each "approve" or "deny", if the call waits.
func (v *conversation) answer(c *call, answers ...string) {
	if len(c.told) == 0 || c.told[0] != request.Waiting || len(answers) == 0 {
		return
	}
	token, path := v.confirm, "/v1/requests/"+c.request
	if c.tool.staff {
		token = v.staff
	}
	shown := v.insist(token, "GET", path, nil)
	var all sync.WaitGroup
	for _, answer := range answers {
		if answer == "approve" {
			v.approve(c)
		}
		all.Go(func() {
			if r := v.insist(token, "POST", path+"/"+answer, served.Object{"hash": shown.Hash}); r.State != "" {
				v.tell(c, r.State)
			}
		})
	}
	all.Wait()
}

// converse holds the next conversation of the seed. Four in a row are one account's, and so race for its quotas.
func (c *client) converse() {
	n := c.conversations.Add(1)
	random := rand.New(rand.NewPCG(*seed, uint64(n)))
	v := c.open(fmt.Sprint("A-", n/4))
	for range callsPerTurn - 3 + random.IntN(5) {
		t := pick(random, map[int]*tool{0: balance, 5: mail, 6: note, 71: reboot, 81: refund, 98: gift})
		send := v.call
		if random.IntN(5) == 0 {
			send = v.callOverMCP
		}
		made := send(t, 1+random.Int64N(60))
		v.answer(made, pick(random, map[int][]string{0: nil, 10: {"deny"}, 30: {"approve"}, 80: {"approve", "approve"}, 90: {"approve", "deny"}})...)
	}
	v.end()
}

// pick returns a choice. Each has the percentages from its key up to the next.
func pick[T any](random *rand.Rand, choices map[int]T) T {
	for n := random.IntN(100); ; n-- {
		if choice, found := choices[n]; found {
			return choice
		}
	}
}

// load has so many clients converse, until stop returns.
func (c *client) load(clients int) (stop func()) {
	var (
		all      sync.WaitGroup
		stopping atomic.Bool
	)
	for range clients {
		all.Go(func() {
			for !stopping.Load() && !c.Failed() {
				c.converse()
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		all.Wait()
	}
	c.Cleanup(stop)
	return stop
}
