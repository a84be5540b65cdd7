package task

import (
	"cmp"
	"errors"
	"slices"
)

// EventType says what happened.
type EventType string

// The types of event.
const (
	TurnStarted      EventType = "turn/started"
	TurnCompleted    EventType = "turn/completed"
	ItemStarted      EventType = "item/started"
	ItemCompleted    EventType = "item/completed"
	RequestDenied    EventType = "bridge/requestDenied" // Codex asked for something that the worker does not implement.
	ApprovalRequired EventType = "approval_required"
)

// Event holds only types, ids and states: no field has room for a command, a diff or a sentence.
type Event struct {
	Type       EventType `json:"type"`
	ItemID     string    `json:"item_id,omitempty"`
	ItemType   string    `json:"item_type,omitempty"`
	Status     string    `json:"status,omitempty"`      // Of the turn or the item, as Codex names it.
	Method     string    `json:"method,omitempty"`      // Of Codex's request.
	ApprovalID string    `json:"approval_id,omitempty"` // The request in the worker's inbox.
}

// Check fails unless e is well formed.
func (e Event) Check() error {
	switch {
	case !slices.Contains([]EventType{TurnStarted, TurnCompleted, ItemStarted, ItemCompleted, RequestDenied, ApprovalRequired}, e.Type):
		return errors.New("an event's type is unknown")
	case len(e.Method) > MaxID || !madeOf(e.Method, "_-./"):
		return errors.New("an event's method is not the name of one")
	}
	return cmp.Or(checkOptionalID("item_id", e.ItemID), checkOptionalID("item_type", e.ItemType),
		checkOptionalID("status", e.Status), checkOptionalID("approval_id", e.ApprovalID))
}
