package front

import (
	"context"
	"maps"
	"sync"
	"time"
)

// outcomeTool can always be called, but is listed only for a caller that has had to wait.
const (
	outcomeTool  = "porta_outcome"
	outcomeEntry = `{"name":"` + outcomeTool + `","description":"Tells how a queued request stands now, and gives its result once it is done.",` +
		`"inputSchema":{"type":"object","properties":{"request":{"type":"string","description":"The request's id."}},"required":["request"]},` +
		`"annotations":{"readOnlyHint":true}}`
)

func (o offer) offersOutcome() bool {
	_, taken := o.box.Config.Tools[outcomeTool]
	return !taken
}

// waiters are the parties that have lately been told to wait.
type waiters struct {
	mu       sync.Mutex
	since    map[string]time.Time
	swept    time.Time
	watchers map[string]map[*func()]bool
}

const rememberWaiter = 24 * time.Hour

func (w *waiters) has(party string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.since[party].IsZero()
}

func (w *waiters) add(party string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.since == nil {
		w.since = map[string]time.Time{}
	}
	if time.Since(w.swept) > time.Hour {
		w.swept = time.Now()
		maps.DeleteFunc(w.since, func(_ string, at time.Time) bool { return time.Since(at) > rememberWaiter })
	}
	if w.since[party].IsZero() {
		for added := range w.watchers[party] {
			(*added)()
		}
	}
	w.since[party] = time.Now()
}

// Forget drops what the front remembers of a conversation that has ended.
func (f *Front) Forget(conversation string) {
	f.waiters.mu.Lock()
	defer f.waiters.mu.Unlock()
	delete(f.waiters.since, conversation)
}

// watch calls added, which must not block, if the party becomes a waiter before ctx ends.
func (w *waiters) watch(ctx context.Context, party string, added func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers == nil {
		w.watchers = map[string]map[*func()]bool{}
	}
	if w.watchers[party] == nil {
		w.watchers[party] = map[*func()]bool{}
	}
	w.watchers[party][&added] = true
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.watchers[party], &added); len(w.watchers[party]) == 0 {
			delete(w.watchers, party)
		}
	})
}
