package audit

import (
	"fmt"
	"time"
)

// AlertKind says what an alert warns of.
type AlertKind string

// The kinds of alert.
const (
	AlertRefusals AlertKind = "refusals"
	AlertQuota    AlertKind = "quota"
	AlertBudget   AlertKind = "budget"
	AlertLimit    AlertKind = "limit"
	AlertTokens   AlertKind = "tokens"
	AlertCanary   AlertKind = "canary"
	AlertExpiring AlertKind = "expiring"
)

// StoredRule is the key that bounds what an account can make porta store.
const StoredRule = "stored_per_day"

// Alert is something that a person should hear of. Alerts that agree in
// workspace, kind, account and subject fire once a window.
type Alert struct {
	Kind               AlertKind
	Workspace, Account string
	// Subject is what was reached or found: a tool, a limit's key, a collection.
	Subject string
	// Detail says what happened. It leaves the machine, so it holds nothing that a person or a model wrote.
	Detail  string
	TraceID string
	// Window is the workspace's if zero.
	Window time.Duration
}

// Event returns the alert's line in the log.
func (a Alert) Event() Event {
	return Event{
		Kind: AlertFired, Rule: string(a.Kind), Workspace: a.Workspace, Account: a.Account,
		Subject: a.Subject, Detail: a.Detail, TraceID: a.TraceID,
	}
}

// Reached returns the alert for a refusal by a quota, a budget or a limit. Any other refusal has none of its own.
func Reached(refusal Event) (a Alert, reached bool) {
	a = Alert{Workspace: refusal.Workspace, Account: refusal.Account, TraceID: refusal.TraceID}
	switch rule := refusal.Rule; rule {
	case "quota", "budget":
		a.Kind, a.Subject, a.Detail = AlertKind(rule), refusal.Tool, fmt.Sprintf("a %s of %s has stopped a call", rule, refusal.Tool)
	case "tokens_per_day":
		a.Kind, a.Subject, a.Detail = AlertTokens, rule, "the day's tokens are spent"
	case "rate", "burst", "message", "calls_per_turn", StoredRule:
		a.Kind, a.Subject, a.Detail = AlertLimit, rule, "the limit "+rule+" was reached"
	case "limit":
		a.Kind, a.Detail = AlertLimit, "a limit was reached"
	default:
		return a, false
	}
	return a, true
}
