// Package audit defines the log: events, each sealed into its writer's hash chain.
package audit

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"porta/internal/policy"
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
	FileHidden     Kind = "file.hidden"     // Subject is the path.
	FileSetAside   Kind = "file.set_aside"  // Subject is the path.
)

// Routine is the Rule of a RunNotice that belongs in a run's report, but not in its closing words.
const Routine = "routine"

// Event is one line of the log.
//
// Its hash covers its JSON encoding, so a field added later must be omitted when empty.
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
	// Subject is what the event concerns: a host, a path, or a request's hash.
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`
	// Hint is what the owner could do about it, such as the line that would allow a host.
	Hint string `json:"hint,omitempty"`

	// Call is set on the line of a decision.
	Call Encoded `json:"call,omitempty"`

	Hash string `json:"hash,omitempty"`
}

// NewTraceID returns a random id in the form of W3C trace context.
func NewTraceID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// maxText bounds each text of an event, so that an agent cannot choose the size of the log's lines.
const maxText = 1024

// normalise makes e survive any database unchanged.
func (e *Event) normalise() {
	e.Time = e.Time.UTC().Truncate(time.Microsecond)
	if e.TraceID == "" {
		e.TraceID = NewTraceID()
	}
	for _, text := range []*string{&e.Tool, &e.Subject, &e.Detail, &e.Hint} {
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText], "") + "…"
		}
		*text = strings.ReplaceAll(strings.ToValidUTF8(*text, "\ufffd"), "\x00", "\ufffd")
	}
}
