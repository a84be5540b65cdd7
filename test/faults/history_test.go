package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"porta/internal/audit"
	"porta/internal/request"
	"porta/internal/store"
	"porta/test/rig"
)

// What a client is told of a call that did not become a request: by a rule, or because porta could not record it and it may be sent again.
const (
	refused    request.State = "refused"
	unrecorded request.State = "unrecorded"
)

// A call is all that is known of one call, on every side of porta.
type call struct {
	order
	tool *tool
	// turn is the conversation, which has only one.
	turn string
	// tainted says that the conversation had been given untrusted text before the call.
	tainted bool
	// approved is set before an approval is first sent.
	approved bool
	// request is the id that the client was given, and told is every state that it was told of.
	request string
	told    []request.State
	// during names the fault that was injected, if only one was.
	during string

	effects []effect
	stored  []stored
}

// An effect is an order as the bank got it, and whether its call had been approved by then.
type effect struct {
	order
	tool     string
	approved bool
}

// stored is a request as the database has it at the end, with the states that the log says it went through.
type stored struct {
	id     string
	state  request.State
	logged []request.State
}

func (c *call) String() string {
	return fmt.Sprintf("call %d, %s for %s%s: told %v, with %d effects, stored as %v", c.N, c.tool.name, c.Account, c.during, c.told, len(c.effects), c.stored)
}

// A history is what clients did and were told, what the bank saw, and what porta kept.
type history struct {
	mu    sync.Mutex
	calls []*call // By N.
	// strays are effects, requests and lines of the log that no call accounts for.
	strays []string
}

func (h *history) begin(c *call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.N, h.calls = len(h.calls), append(h.calls, c)
}

func (h *history) tell(c *call, state request.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.told = append(c.told, state)
}

func (h *history) approve(c *call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.approved = true
}

func (h *history) happened(tool string, o order) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.N < 0 || o.N >= len(h.calls) {
		h.strays = append(h.strays, fmt.Sprintf("the effect %s %+v", tool, o))
		return
	}
	c := h.calls[o.N]
	c.effects = append(c.effects, effect{o, tool, c.approved})
}

// collect adds what the database holds, once nothing is running, and has porta verify its log.
func (h *history) collect(w *rig.World, db *store.DB) {
	w.Helper()
	w.Eventually("no request is running", func() bool {
		running, err := store.Collect(db.Requests(w.Context(), store.RequestFilter{States: []request.State{request.Running}}))
		return err == nil && len(running) == 0
	})
	w.Porta("log", "verify").OK()
	h.mu.Lock()
	defer h.mu.Unlock()
	logged, err := h.readLog(w.Context(), db)
	w.Must(err)
	for r, err := range db.Requests(w.Context(), store.RequestFilter{}) {
		w.Must(err)
		var o order
		if json.Unmarshal(r.Args, &o) != nil || o.N >= len(h.calls) {
			h.strays = append(h.strays, r.Status())
			continue
		}
		h.calls[o.N].stored = append(h.calls[o.N].stored, stored{r.ID, r.State, logged[r.ID]})
		delete(logged, r.ID)
	}
	for id := range logged {
		h.strays = append(h.strays, "the log's request "+id)
	}
}

func (h *history) readLog(ctx context.Context, db *store.DB) (states map[string][]request.State, err error) {
	states = map[string][]request.State{}
	var sameTime []audit.Event
	for e, err := range db.Events(ctx, store.EventFilter{}) {
		if err != nil {
			return nil, err
		}
		sameTime = slices.DeleteFunc(sameTime, func(earlier audit.Event) bool { return !earlier.Time.Equal(e.Time) })
		if slices.ContainsFunc(sameTime, func(other audit.Event) bool { return other.TraceID == e.TraceID && other.Kind == e.Kind }) {
			h.strays = append(h.strays, fmt.Sprintf("a second line %s of the trace %s", e.Kind, e.TraceID))
		}
		sameTime = append(sameTime, e)
		var state request.State
		if _, err := fmt.Sscanf(string(e.Kind), "request.%s", &state); err == nil {
			states[e.Request] = append(states[e.Request], state)
		} else if e.Kind == audit.CallAllowed && e.Request != "" {
			states[e.Request] = append(states[e.Request], request.Running)
		}
	}
	return states, nil
}
