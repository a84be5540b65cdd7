// Package task holds what a relay and its worker both know: a task, its states
// and limits, and the protocol between the two. Neither end believes the other,
// so every message has a Check.
package task

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// State is where a task is in its life.
type State string

// The states. The last four are final.
const (
	Queued              State = "queued"
	Leased              State = "leased"
	Running             State = "running"
	AwaitingApproval    State = "awaiting_local_approval"
	CancelRequested     State = "cancel_requested"
	NeedsReconciliation State = "needs_reconciliation" // It may have run, and nobody knows how far.
	Succeeded           State = "succeeded"
	Failed              State = "failed"
	Cancelled           State = "cancelled"
	TimedOut            State = "timed_out"
)

// States returns every state, in the order of a task's life.
func States() []State {
	return append([]State{Queued, Leased, Running, AwaitingApproval, CancelRequested, NeedsReconciliation}, FinalStates()...)
}

// FinalStates returns the states that a task never leaves.
func FinalStates() []State { return []State{Succeeded, Failed, Cancelled, TimedOut} }

// Final reports whether a task never leaves s.
func (s State) Final() bool { return slices.Contains(FinalStates(), s) }

// Limits. Those on text count characters.
const (
	MaxInstruction = 32_000
	MaxResult      = 64_000
	MaxError       = 4_000
	MaxID          = 128
	MaxEvents      = 2_000 // Of one task. A relay drops the rest.
	MaxWorkspaces  = 100

	DefaultTimeout = 10 * time.Minute
	MaxTimeout     = time.Hour
)

// ValidID reports whether id can name a workspace, task, attempt, thread, turn, item or request:
// up to MaxID ASCII letters, digits, '_', '-' and '.', of which the last two cannot come first.
func ValidID(id string) bool {
	return id != "" && len(id) <= MaxID && id[0] != '.' && id[0] != '-' && madeOf(id, "_-.")
}

func madeOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}

// Clip returns text as valid UTF-8 of at most limit characters. If it had to be cut, it ends by saying so.
func Clip(text string, limit int) string {
	const mark = "\n[cut short]"
	if text = strings.ToValidUTF8(text, "\ufffd"); utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-len(mark)]) + mark
}

// checkID never repeats the id, which may be anything.
func checkID(field, id string) error {
	if !ValidID(id) {
		return fmt.Errorf("%s is not an id of up to %d letters, digits, '_', '-' and '.'", field, MaxID)
	}
	return nil
}

func checkOptionalID(field, id string) error {
	if id == "" {
		return nil
	}
	return checkID(field, id)
}

func checkLength(field, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return fmt.Errorf("%s is over the limit of %d characters", field, limit)
	}
	return nil
}
