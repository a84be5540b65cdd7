package run

import (
	"context"
	"fmt"
	"sync"

	"porta/internal/audit"
)

// maxNotes bounds the lines of each kind that one run can add to the log through note.
const maxNotes = 1000

// notebook drops repeated events, and holds back those that come before the run's own first line.
type notebook struct {
	mu     sync.Mutex
	seen   map[audit.Event]bool
	counts map[audit.Kind]int
	early  []audit.Event
	isOpen bool
}

// add returns the event to record now, if there is one.
func (n *notebook) add(event audit.Event) (audit.Event, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seen == nil {
		n.seen, n.counts = map[audit.Event]bool{}, map[audit.Kind]int{}
	}
	if n.seen[event] || n.counts[event.Kind] > maxNotes {
		return event, false
	}
	n.seen[event] = true
	if n.counts[event.Kind]++; n.counts[event.Kind] > maxNotes {
		event = audit.Event{
			Kind: audit.RunNotice, Workspace: event.Workspace, Run: event.Run,
			Detail: fmt.Sprintf("only the first %d events of the kind %s were logged", maxNotes, event.Kind),
		}
	}
	if !n.isOpen {
		n.early = append(n.early, event)
	}
	return event, n.isOpen
}

// open returns the events held back so far.
func (n *notebook) open() []audit.Event {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isOpen = true
	return n.early
}

// note logs something that the run's report should tell, once, from any
// goroutine. A run whose log cannot be written is ended.
func (r *run) note(event audit.Event) {
	event.Workspace, event.Run = r.record.Workspace, r.record.ID
	if event, due := r.notes.add(event); due {
		if err := r.Door.DB.Record(context.Background(), event); err != nil {
			r.Box.Stop(fmt.Errorf("the log cannot be written: %w", err))
		}
	}
}
