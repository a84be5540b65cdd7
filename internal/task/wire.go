package task

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The worker's routes. Each takes a POST of JSON with a worker token, and the worker starts every exchange.
const (
	StatusPath = "/v1/worker/status" // Status, answered at once by Welcome.
	ClaimPath  = "/v1/worker/claim"  // Claim, answered by Offer when there is a task, or after Hold.
	RenewPath  = "/v1/worker/renew"  // Renewal, answered by Standing when the task must stop, or after Hold.
	ReportPath = "/v1/worker/report" // Batch, answered by Receipt once it is durable.
)

const (
	// Protocol is the version of the tools and of these messages.
	Protocol = "1"
	// Hold is the longest that a relay keeps a claim or a renewal waiting.
	Hold = 15 * time.Second
	// MaxMessage bounds a body in either direction, in bytes.
	MaxMessage = 1 << 20
	// MaxReports bounds a Batch, of which only one may hold a result.
	MaxReports = 100

	maxLink = 512
)

// Status is what a worker says of itself.
type Status struct {
	Version    string   `json:"version"`
	Workspaces []string `json:"workspaces"` // Ids, never paths.
	// Busy are the workspaces in which the owner has a run or a loop going. Their tasks stay queued.
	Busy []string `json:"busy,omitempty"`
	// LoginExpired says that Codex cannot sign in to its model.
	LoginExpired bool `json:"login_expired"`
}

// Check fails unless s is well formed.
func (s Status) Check() error {
	if max(len(s.Workspaces), len(s.Busy)) > MaxWorkspaces {
		return fmt.Errorf("there are over %d workspaces", MaxWorkspaces)
	}
	for _, id := range slices.Concat(s.Workspaces, s.Busy) {
		if err := checkID("a workspace", id); err != nil {
			return err
		}
	}
	return checkLength("version", s.Version, MaxID)
}

// Free returns the workspaces in which a task can start.
func (s Status) Free() []string {
	return slices.DeleteFunc(slices.Clone(s.Workspaces), func(id string) bool { return slices.Contains(s.Busy, id) })
}

// Welcome tells a worker that it has reached a relay, and that its token is good.
type Welcome struct {
	Protocol string `json:"protocol"`
}

// Check fails unless the relay speaks this protocol.
func (w Welcome) Check() error {
	if w.Protocol != Protocol {
		return fmt.Errorf("protocol is not %s", Protocol)
	}
	return nil
}

// Claim asks for the next task.
//
// Attempt is a random id. The worker stores it before its first claim, and keeps it through lost
// replies and restarts until it has stored that it is starting a task. So a claim vouches that nothing
// has started under its attempt, and a relay answers a repeated one with the same task. No other attempt ever gets that task.
type Claim struct {
	Status  Status `json:"status"`
	Attempt string `json:"attempt"`
}

// Check fails unless c is well formed.
func (c Claim) Check() error { return cmp.Or(c.Status.Check(), checkID("attempt", c.Attempt)) }

// Offer answers a Claim. It has no task if none came in time.
type Offer struct {
	Task *Assignment `json:"task"`
}

// Check fails unless o is well formed.
func (o Offer) Check() error {
	if o.Task == nil {
		return nil
	}
	return o.Task.Check()
}

// Assignment is all that a relay can ask of a worker.
type Assignment struct {
	ID             string `json:"id"`
	Workspace      string `json:"workspace"`
	Instruction    string `json:"instruction"`
	TimeoutSeconds int    `json:"timeout_seconds"`
	// PreviousID and ThreadID are set for a task that continues another.
	PreviousID string `json:"previous_id,omitempty"`
	ThreadID   string `json:"thread_id,omitempty"`
}

// Timeout returns how long the task may take.
func (a Assignment) Timeout() time.Duration { return time.Duration(a.TimeoutSeconds) * time.Second }

// Check fails unless a is well formed.
func (a Assignment) Check() error {
	switch {
	case strings.TrimSpace(a.Instruction) == "":
		return errors.New("instruction is blank")
	case a.TimeoutSeconds < 1 || a.TimeoutSeconds > int(MaxTimeout/time.Second):
		return fmt.Errorf("timeout_seconds is not from 1 to %d", MaxTimeout/time.Second)
	}
	return cmp.Or(checkID("id", a.ID), checkID("workspace", a.Workspace), checkLength("instruction", a.Instruction, MaxInstruction),
		checkOptionalID("previous_id", a.PreviousID), checkOptionalID("thread_id", a.ThreadID))
}

// Lease names a task and the attempt that claimed it.
type Lease struct {
	Task    string `json:"task"`
	Attempt string `json:"attempt"`
}

// Check fails unless l is well formed.
func (l Lease) Check() error { return cmp.Or(checkID("task", l.Task), checkID("attempt", l.Attempt)) }

// Renewal keeps a lease. A worker sends one after another while it works on the task.
type Renewal struct {
	Status Status `json:"status"`
	Lease  Lease  `json:"lease"`
}

// Check fails unless r is well formed.
func (r Renewal) Check() error { return cmp.Or(r.Status.Check(), r.Lease.Check()) }

// Standing answers a Renewal.
type Standing struct {
	// Stop says that the task was cancelled, that the owner has ruled on it, or that the relay knows no such lease.
	Stop bool `json:"stop"`
}

// Check accepts any Standing.
func (Standing) Check() error { return nil }

// Batch carries reports from a worker's outbox, oldest first. It may be sent any number of times.
type Batch struct {
	Lease   Lease    `json:"lease"`
	Reports []Report `json:"reports"`
}

// Check fails unless b is well formed.
func (b Batch) Check() error {
	if len(b.Reports) == 0 || len(b.Reports) > MaxReports {
		return fmt.Errorf("a batch has 1 to %d reports", MaxReports)
	}
	var last int64
	for _, r := range b.Reports {
		if r.Seq <= last {
			return errors.New("the seq of reports must be positive, and rise")
		}
		if err := r.Check(); err != nil {
			return err
		}
		last = r.Seq
	}
	return b.Lease.Check()
}

// Receipt says that a relay wants no report up to Through again: it has stored each, or has no use for it.
type Receipt struct {
	Through int64 `json:"through"`
}

// Check fails unless r is well formed.
func (r Receipt) Check() error {
	if r.Through < 1 {
		return errors.New("through is not the seq of a report")
	}
	return nil
}

// Report is one step of a task. What it leaves empty stays as it was.
type Report struct {
	// Seq rises within a task. A relay drops a report whose Seq it has passed.
	Seq int64 `json:"seq"`
	// State is Running, AwaitingApproval, NeedsReconciliation or final. Only a final one may follow NeedsReconciliation.
	State    State  `json:"state,omitempty"`
	ThreadID string `json:"thread_id,omitempty"`
	TurnID   string `json:"turn_id,omitempty"`
	// Link, with AwaitingApproval, is a page of the worker's own inbox. It has no query, so it can hold no token.
	Link  string `json:"link,omitempty"`
	Event *Event `json:"event,omitempty"`
	// Result and Error go with NeedsReconciliation or a final state.
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Ends reports whether the worker has stopped working on the task.
func (r Report) Ends() bool { return r.State.Final() || r.State == NeedsReconciliation }

// Check fails unless r is well formed. A worker calls it before a report joins its outbox, which a bad one would block.
func (r Report) Check() error {
	switch {
	case !r.Ends() && !slices.Contains([]State{"", Running, AwaitingApproval}, r.State):
		return errors.New("state is not one that a worker reports")
	case !r.Ends() && r.Result+r.Error != "":
		return errors.New("result and error come only with a task's end")
	case r.Link != "" && (r.State != AwaitingApproval || !plainLink(r.Link)):
		return errors.New("link is an http or https address with no user, query or fragment, and comes only with a wait for approval")
	case r.Event != nil:
		if err := r.Event.Check(); err != nil {
			return err
		}
	}
	return cmp.Or(checkOptionalID("thread_id", r.ThreadID), checkOptionalID("turn_id", r.TurnID),
		checkLength("result", r.Result, MaxResult), checkLength("error", r.Error, MaxError))
}

func plainLink(link string) bool {
	u, err := url.Parse(link)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && len(link) <= maxLink && madeOf(link, "_-.:/[]~")
}
