package faults

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"porta/internal/request"
	"porta/internal/store"
	"porta/test/rig"
)

// A promise is one thing that must hold of every history.
type promise string

const (
	atMostOnce promise = "no effect twice"
	approved   promise = "no effect without approval"
	asSeen     promise = "what was asked is what ran"
	inQuota    promise = "no quota passed"
	notLost    promise = "no acknowledged request lost"
	truthful   promise = "the state tells whether the effect happened"
	logged     promise = "the log has each step"
	accounted  promise = "nothing that no call accounts for"
)

// steps is a request's life. A request starts from "".
var steps = map[request.State][]request.State{
	"":               {request.Waiting, request.Running},
	request.Waiting:  {request.Approved, request.Denied, request.Expired, request.Cancelled},
	request.Approved: {request.Running, request.Denied, request.Expired, request.Cancelled},
	request.Running:  {request.Done, request.Failed, request.Unknown},
}

// breaches returns how the history departs from the model, which knows nothing of porta's code.
func (h *history) breaches() map[promise][]string {
	found := map[promise][]string{}
	if len(h.strays) > 0 {
		found[accounted] = h.strays
	}
	used := map[string]int64{}
	for _, c := range h.calls {
		within := func(meter string, amount, limit int64) bool {
			used[meter] += amount * int64(len(c.effects))
			return limit == 0 || len(c.effects) == 0 || used[meter] <= limit
		}
		payer := c.Account
		if c.tool.shared {
			payer = "all"
		}
		for p, holds := range map[promise]bool{
			atMostOnce: len(c.effects) <= 1 && len(c.stored) <= 1,
			approved:   c.hadApproval(),
			asSeen:     !slices.ContainsFunc(c.effects, func(e effect) bool { return e.order != c.order || e.tool != c.tool.name }),
			inQuota: within(c.tool.name+" of "+payer, 1, c.tool.quota) && within(c.tool.name+" cents of "+payer, c.Cents, c.tool.budget) &&
				within("turn "+c.turn, 1, callsPerTurn),
			notLost:  c.isKept(),
			truthful: c.isTruthful(),
			logged:   !slices.ContainsFunc(c.stored, func(s stored) bool { return !s.isLogged() }),
		} {
			if !holds {
				found[p] = append(found[p], c.String())
			}
		}
	}
	return found
}

func (c *call) hadApproval() bool {
	needed := c.tool.asked || c.tainted && !c.tool.read || slices.Contains(c.told, request.Waiting)
	return !needed || !slices.ContainsFunc(c.effects, func(e effect) bool { return !e.approved })
}

// isKept holds if the request is stored, and has been in each state that porta has vouched for.
func (c *call) isKept() bool {
	if c.request != "" && (len(c.stored) == 0 || c.stored[0].id != c.request) {
		return false
	}
	return c.tool.read || !slices.ContainsFunc(c.told, func(told request.State) bool {
		vouched := !slices.Contains([]request.State{refused, unrecorded, request.Unknown, request.Failed}, told) // These need no database.
		return vouched && (len(c.stored) == 0 || !slices.Contains(c.stored[0].logged, told))
	})
}

func (c *call) isTruthful() bool {
	states := slices.Clone(c.told)
	if len(states) > 1 && states[0] == unrecorded { // It was sent again.
		states = states[1:]
	}
	for _, s := range c.stored {
		states = append(states, s.state)
	}
	if len(c.effects) == 0 {
		return !slices.Contains(states, request.Done)
	}
	if c.tool.read { // It has no request, and fails if its result is withheld.
		return !slices.Contains(states, refused) && !slices.Contains(states, unrecorded)
	}
	return len(c.stored) > 0 && (c.stored[0].state == request.Done || c.stored[0].state == request.Unknown) &&
		!slices.ContainsFunc(states, func(s request.State) bool { return s.Ended() && s != request.Done && s != request.Unknown })
}

func (s stored) isLogged() bool {
	var state request.State
	for _, next := range s.logged {
		if !slices.Contains(steps[state], next) {
			return false
		}
		state = next
	}
	return state == s.state
}

// judge completes the history from the database, and fails the test unless every promise holds.
func (h *history) judge(w *rig.World, db *store.DB) {
	w.Helper()
	h.collect(w, db)
	for p, breaches := range h.breaches() {
		w.Errorf("%q is broken %d times:", p, len(breaches))
		for _, breach := range breaches[:min(len(breaches), 5)] {
			w.Log(breach)
		}
	}
}

// tally counts the requests by their last state.
func (h *history) tally() (total int, states map[request.State]int) {
	states = map[request.State]int{}
	for _, c := range h.calls {
		for _, s := range c.stored {
			total, states[s.state] = total+1, states[s.state]+1
		}
	}
	return total, states
}

func (h *history) String() string {
	total, states := h.tally()
	effects := 0
	for _, c := range h.calls {
		effects += len(c.effects)
	}
	text := fmt.Appendf(nil, "%d calls, %d effects, %d requests", len(h.calls), effects, total)
	for _, state := range slices.Sorted(maps.Keys(states)) {
		text = fmt.Appendf(text, ", %d %s", states[state], state)
	}
	return string(text)
}

// control forges a sound history in one way at a time, and fails the test unless the model objects to each.
func (h *history) control(tb testing.TB) {
	tb.Helper()
	had := func(c *call) { c.effects = []effect{{c.order, c.tool.name, true}} }
	done := func(c *call) bool { return c.tool.asked && slices.Contains(c.told, request.Done) }
	for _, forgery := range []struct {
		breaks promise
		of     func(*call) bool
		forge  func(*call)
	}{
		{atMostOnce, done, func(c *call) { c.effects = slices.Repeat(c.effects, 2) }},
		{approved, done, func(c *call) { c.effects = []effect{{c.order, c.tool.name, false}} }},
		{asSeen, done, func(c *call) { c.Cents++ }},
		{inQuota, func(c *call) bool { return c.tool == note && len(c.effects) == 0 }, had},
		{notLost, func(c *call) bool { return c.request != "" }, func(c *call) { c.stored = nil }},
		{truthful, done, func(c *call) { c.effects = nil }},
		{truthful, func(c *call) bool { return slices.Contains(c.told, request.Denied) }, had},
		{logged, done, func(c *call) { c.stored = []stored{{c.request, request.Done, c.stored[0].logged[1:]}} }},
	} {
		forged := &history{}
		for _, c := range h.calls[:min(len(h.calls), 5000)] {
			if c = new(*c); forgery.of(c) {
				forgery.forge(c)
			}
			forged.calls = append(forged.calls, c)
		}
		if len(forged.breaches()[forgery.breaks]) == 0 {
			tb.Errorf("the model accepts a history that was forged to break %q", forgery.breaks)
		}
	}
}
