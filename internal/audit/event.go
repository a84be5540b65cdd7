// Package audit defines the log: events, each sealed into a hash chain, and the
// alerts and notices that follow from them.
package audit

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"porta/internal/mask"
	"porta/internal/policy"
	"porta/internal/request"
)

// Kind says what an event is about.
type Kind string

// The kinds of event, besides a request's entering a state, which is "request." and that state.
const (
	CallAllowed    Kind = "call.allowed"
	CallRefused    Kind = "call.refused"
	CallObserved   Kind = "call.observed" // Executed whatever the decision, which is what would have been.
	ConfigTrusted  Kind = "config.trusted"
	RunStarted     Kind = "run.started"
	RunEnded       Kind = "run.ended"
	RunUndone      Kind = "run.undone"
	CommitSigned   Kind = "commit.signed"   // Subject is the SHA-256 of the commit, unsigned.
	RunNotice      Kind = "run.notice"      // Something else that the owner should hear of a run.
	NetworkRefused Kind = "network.refused" // Subject is the host.
	ToolWithheld   Kind = "tool.withheld"   // Its definition has changed; Subject is the new one's SHA-256.
	ToolReviewed   Kind = "tool.reviewed"   // Subject is the SHA-256 of the definition now pinned.
	FileHidden     Kind = "file.hidden"     // Subject is the path.
	FileSetAside   Kind = "file.set_aside"  // Subject is the path.

	TurnStarted  Kind = "conversation.turn"  // Detail is the person's message, if text is logged.
	ReplyShown   Kind = "conversation.reply" // Detail is the model's reply, if text is logged.
	AlertFired   Kind = "alert"              // Rule is the AlertKind.
	NotifyFailed Kind = "notify.failed"      // Subject is the receiver.
	LogExpired   Kind = "log.expired"
	LogForgotten Kind = "log.forgotten"
	LogAnchored  Kind = "log.anchored"

	DatabaseCopied Kind = "database.copied"
)

// The kinds of the gateway. Subject is the token's name, or the conversation.
const (
	TokenCreated       Kind = "token.created"
	TokenRevoked       Kind = "token.revoked"
	ConversationOpened Kind = "conversation.opened"
	ConversationEnded  Kind = "conversation.ended"
)

// The kinds of the pages. Subject is the person, or the passkey.
const (
	PasskeyEnrolled Kind = "passkey.enrolled"
	PasskeyRemoved  Kind = "passkey.removed"
	SessionBegan    Kind = "session.began"
	SessionRefused  Kind = "session.refused" // The provider knows the person, and none of their groups has a role.
	SessionEnded    Kind = "session.ended"
)

// Routine is the Rule of a RunNotice that belongs in a run's report, but not in its closing words.
const Routine = "routine"

// Event is one line of the log.
type Event struct {
	// The log fills in Writer and Seq, and the next two if they are not set.
	Writer  string    `json:"writer"`
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	TraceID string    `json:"trace_id"`

	Kind      Kind           `json:"event"`
	Workspace string         `json:"workspace,omitempty"`
	Run       string         `json:"run,omitempty"`
	Account   string         `json:"account,omitempty"`
	Tool      string         `json:"tool,omitempty"`
	Request   string         `json:"request,omitempty"`
	Decision  policy.Verdict `json:"decision,omitempty"`
	Rule      string         `json:"rule,omitempty"`
	// Approver is whom the request was put to, and By who answered.
	Approver policy.Approver `json:"approver,omitempty"`
	By       string          `json:"by,omitempty"`
	// Subject is what the event concerns: a host, a path, or a request's hash.
	Subject string `json:"subject,omitempty"`
	// Detail is free text. The log masks it by pattern; a writer that knows personal values masks those first.
	Detail string `json:"detail,omitempty"`
	// Hint is what the owner could do about it, such as the line that would allow a host.
	Hint string `json:"hint,omitempty"`

	// Call is set on the line of a decision.
	Call Encoded `json:"call,omitempty"`
	// Gaps is set on the line of an erasure.
	Gaps Encoded `json:"gaps,omitempty"`

	Hash string `json:"hash,omitempty"`
}

// NewTraceID returns a random id in the form of W3C trace context.
func NewTraceID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// An agent cannot choose the size of the log's lines.
const (
	// MaxText bounds each text of an event.
	MaxText = 1024
	// MaxMessage bounds a message of a conversation.
	MaxMessage = 16 << 10
)

// normalise makes e fit to be kept, and survive any database unchanged.
func (e *Event) normalise() {
	e.Time = e.Time.UTC().Truncate(time.Microsecond)
	if e.TraceID == "" {
		e.TraceID = NewTraceID()
	}
	longest := MaxText
	if e.Kind == TurnStarted || e.Kind == ReplyShown {
		longest = MaxMessage
	}
	if e.Kind != RunEnded && e.Kind != FileHidden { // Their details are porta's own words.
		e.Detail = mask.Excerpt(e.Detail, longest)
	}
	for _, text := range [...]*string{&e.Tool, &e.By, &e.Subject, &e.Detail, &e.Hint} {
		if len(*text) > longest {
			*text = strings.ToValidUTF8((*text)[:longest], "") + "…"
		}
		*text = strings.ReplaceAll(strings.ToValidUTF8(*text, "\ufffd"), "\x00", "\ufffd")
	}
}

// OfCall starts a line about a call.
func OfCall(kind Kind, call request.Call) Event {
	return Event{
		Kind: kind, TraceID: call.TraceID, Workspace: call.Caller.Workspace, Run: call.Run,
		Account: call.Caller.Account, Tool: call.Tool,
	}
}

// OfState starts the line that says a request has reached its state.
func OfState(r *request.Request) Event {
	event := OfCall(Kind("request."+r.State), r.Call)
	event.Request, event.Subject, event.Approver = r.ID, r.Hash, r.Approver
	return event
}
