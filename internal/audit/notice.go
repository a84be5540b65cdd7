package audit

import (
	"strings"
	"time"

	"porta/internal/policy"
	"porta/internal/request"
)

// Topic is a class of events that a receiver can ask to be told of.
type Topic string

// The topics.
const (
	OnAlert          Topic = "alert"
	OnRequestWaiting Topic = "request.waiting"
	OnRequestEnded   Topic = "request.ended"
	OnRunEnded       Topic = "run.ended"
)

// Notice is all that a receiver learns of an event, in the shape that Standard
// Webhooks recommends. It names things, and holds none of their content.
type Notice struct {
	Topic Topic     `json:"type"`
	Time  time.Time `json:"timestamp"`
	About `json:"data"`
}

// About is what a Notice concerns.
type About struct {
	TraceID   string          `json:"trace_id"`
	Workspace string          `json:"workspace,omitempty"`
	Account   string          `json:"account,omitempty"`
	Run       string          `json:"run,omitempty"`
	Request   string          `json:"request,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	State     request.State   `json:"state,omitempty"`
	Approver  policy.Approver `json:"approver,omitempty"`
	Alert     AlertKind       `json:"alert,omitempty"`
	Subject   string          `json:"subject,omitempty"`
	Ceiling   string          `json:"ceiling,omitempty"`
	Detail    string          `json:"detail,omitempty"`
	// Link leads to its page, after signing in. It is set as the notice is sent.
	Link string `json:"link,omitempty"`
}

// Notice returns what receivers are told of e, if it belongs to a topic. The end
// of a call that nobody was asked about is news only if its outcome is unknown.
func (e *Event) Notice() (n Notice, news bool) {
	name, ofRequest := strings.CutPrefix(string(e.Kind), "request.")
	switch state := request.State(name); {
	case e.Kind == AlertFired:
		n = Notice{Topic: OnAlert, About: About{Alert: AlertKind(e.Rule), Subject: e.Subject, Detail: e.Detail}}
	case e.Kind == RunEnded:
		n = Notice{Topic: OnRunEnded, About: About{Ceiling: e.Rule, Detail: e.Detail}}
	case ofRequest && state == request.Waiting:
		n = Notice{Topic: OnRequestWaiting, About: About{State: state}}
	case ofRequest && state.Ended() && (e.Approver != "" || state == request.Unknown):
		n = Notice{Topic: OnRequestEnded, About: About{State: state}}
	default:
		return n, false
	}
	n.Time, n.TraceID, n.Workspace, n.Account = e.Time, e.TraceID, e.Workspace, e.Account
	n.Run, n.Request, n.Tool, n.Approver = e.Run, e.Request, e.Tool, e.Approver
	return n, true
}
