package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/logindex"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/web/ui"
)

const (
	linesPerPage = 50
	maxSearch    = 512 // Bytes in one field.
)

var refusals = []audit.Kind{audit.CallRefused, audit.NetworkRefused}

// logQuery reads the search form, for the part of the log that the viewer may read.
func (x *visit) logQuery() (q logindex.Query, form url.Values, err error) {
	form = url.Values{}
	for _, name := range []string{"q", "account", "tool", "show", "from", "to"} {
		switch value := strings.TrimSpace(x.r.FormValue(name)); {
		case len(value) > maxSearch || !storable(value):
			return q, nil, ui.Refuse(http.StatusBadRequest, ui.Msg("Each field of a search is text, of at most %d bytes.", maxSearch))
		case value != "":
			form.Set(name, value)
		}
	}
	q = logindex.Query{Scope: x.logScope(), Text: form.Get("q"), Account: form.Get("account"), Tool: form.Get("tool")}
	switch show := form.Get("show"); show {
	case "", string(policy.Allow), string(policy.Ask):
		q.Decision = policy.Verdict(show)
	case string(policy.Refuse):
		q.Decision, q.Kinds = policy.Refuse, refusals // Not the observed calls that would have been.
	default:
		q.Kinds = []audit.Kind{audit.Kind(show)}
	}
	if q.Since, err = startOfDay(form.Get("from"), 0); err == nil {
		q.Until, err = startOfDay(form.Get("to"), 1)
	}
	return q, form, err
}

// startOfDay returns when the day that is so many after a date begins, or zero for no date.
func startOfDay(date string, later int) (time.Time, error) {
	if date == "" {
		return time.Time{}, nil
	}
	day, err := time.ParseInLocation(time.DateOnly, date, time.Local)
	if err != nil {
		return day, ui.Refuse(http.StatusBadRequest, ui.Msg("A date is written as 2027-03-01."))
	}
	return day.AddDate(0, 0, later), nil
}

type logPage struct {
	Form     url.Values
	Coverage logindex.Coverage
	Lines    []logLine
	Owner    bool
	// These are links. Newest is empty on the first page, and Older on the last.
	Export, Newest, Older string
}

// Narrowed reports whether the search has more than words.
func (p logPage) Narrowed() bool {
	return slices.ContainsFunc([]string{"account", "tool", "show", "from", "to"}, p.Form.Has)
}

func (s *server) showLog(x *visit) error {
	q, form, err := x.logQuery()
	if err != nil {
		return err
	}
	page := logPage{Form: form, Owner: x.viewer.IsOwner(), Export: "/log.csv?" + form.Encode()}
	var before logindex.Position
	if text := x.r.FormValue("before"); text != "" {
		if before, err = logindex.ParsePosition(text); err != nil {
			return ui.Refuse(http.StatusNotFound, ui.Msg("The log has no such page."))
		}
		page.Newest = "/log?" + form.Encode()
	}
	if page.Coverage, err = s.log.Refresh(x.ctx); err != nil {
		return err
	}
	found, err := s.log.Search(x.ctx, q, before, linesPerPage)
	if err != nil {
		return err
	}
	if page.Lines = logLines(found.Events); !found.Next.IsZero() {
		page.Older = "/log?" + form.Encode() + "&before=" + url.QueryEscape(found.Next.String())
	}
	return x.show("log", page)
}

// A logLine is an event, with the call that it tells of, if any.
type logLine struct {
	audit.Event
	Called audit.Call
}

func lineOf(e audit.Event) logLine {
	call, _ := e.Call.Decode() // Most kinds have none.
	return logLine{e, call}
}

func logLines(events []audit.Event) []logLine {
	lines := make([]logLine, len(events))
	for i, e := range events {
		lines[i] = lineOf(e)
	}
	return lines
}

// IsTalk reports whether the line's detail is what somebody said, and not porta's own words.
func (l logLine) IsTalk() bool { return l.Kind == audit.TurnStarted || l.Kind == audit.ReplyShown }

// Topic returns what the line is about, unless that is only a hash.
func (l logLine) Topic() string {
	if l.Tool != "" || l.Request != "" || strings.HasPrefix(string(l.Kind), "conversation.") {
		return l.Tool
	}
	return l.Subject
}

func (l logLine) Badge() badge {
	switch l.Kind {
	case audit.CallAllowed:
		return badge{ui.Msg("Allowed"), "check", "good"}
	case audit.CallRefused, audit.NetworkRefused:
		return badge{ui.Msg("Refused"), "cross", "bad"}
	case audit.CallObserved:
		return badge{ui.Msg("Observed"), "search", "info"}
	case audit.AlertFired:
		return badge{l.alert(), "warning", "warn"}
	case "request.waiting":
		return badge{ui.Msg("Asked"), "question", "info"}
	case audit.TurnStarted:
		return badge{ui.Msg("Message"), "person", ""}
	case audit.ReplyShown:
		return badge{ui.Msg("Reply shown"), "question", ""}
	case audit.ConversationOpened:
		return badge{ui.Msg("Chat opened"), "person", ""}
	case audit.ConversationEnded:
		return badge{ui.Msg("Chat ended"), "person", ""}
	case audit.RunStarted:
		return badge{ui.Msg("Run started"), "runs", ""}
	case audit.RunEnded:
		return badge{ui.Msg("Run ended"), "runs", ""}
	case audit.RunUndone:
		return badge{ui.Msg("An undo"), "undo", "info"}
	case "request.approved":
		return badge{ui.Msg("Approved"), "check", "good"}
	case "request.running", "request.done", "request.denied", "request.expired", "request.cancelled", "request.failed", "request.unknown":
		return summary{Request: &request.Request{State: request.State(strings.TrimPrefix(string(l.Kind), "request."))}}.Standing()
	default:
		return badge{ui.Msg("%s", l.Kind), "info", ""}
	}
}

func (l logLine) alert() ui.Message {
	switch audit.AlertKind(l.Rule) {
	case audit.AlertRefusals:
		return ui.Msg("Many refusals")
	case audit.AlertQuota:
		return ui.Msg("Quota reached")
	case audit.AlertBudget:
		return ui.Msg("Budget spent")
	case audit.AlertLimit:
		return ui.Msg("Limit reached")
	case audit.AlertTokens:
		return ui.Msg("Tokens spent")
	case audit.AlertCanary:
		return ui.Msg("A canary was seen")
	case audit.AlertExpiring:
		return ui.Msg("Documents are expiring")
	}
	return ui.Msg("Alert")
}

// Verdict says how a call was decided.
func (l logLine) Verdict() ui.Message {
	switch l.Decision {
	case policy.Allow:
		return ui.Msg("Allowed by the rule %s", l.Rule)
	case policy.Ask:
		return ui.Msg("Put to %s by the rule %s", ui.Own(l.Approver), l.Rule)
	default:
		return ui.Msg("Refused by the rule %s", l.Rule)
	}
}
