// Package explain says why a call is decided as it is: one that the log holds, or an imagined one.
package explain

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/store"
	"porta/internal/strictjson"
	"porta/internal/toolbox"
)

// Decision is a verdict, with each rule that led to it.
type Decision struct {
	Time     time.Time       `json:"time,omitzero"`
	TraceID  string          `json:"trace_id,omitempty"`
	Request  string          `json:"request,omitempty"`
	Tool     string          `json:"tool"`
	Account  string          `json:"account,omitempty"`
	Profile  string          `json:"profile,omitempty"`
	Excerpt  string          `json:"excerpt,omitempty"`
	Checks   []policy.Check  `json:"checks"`
	Verdict  policy.Verdict  `json:"decision"`
	Approver policy.Approver `json:"approver,omitempty"`
	Rule     string          `json:"rule"`
	Reason   string          `json:"reason"`
	Observed bool            `json:"observed,omitempty"`
}

// Logged returns the decisions of a trace or a request, or with no id the latest refusal. If there is none, the error is store.ErrNotFound.
func Logged(ctx context.Context, db *store.DB, id string) (found []Decision, err error) {
	db.AwaitJournals()
	filter := store.EventFilter{Request: id}
	if id == "" {
		filter = store.EventFilter{Kind: audit.CallRefused, Last: 1}
	} else if len(id) == len(audit.NewTraceID()) {
		filter = store.EventFilter{TraceID: id}
	}
	for event, err := range db.Events(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if event.Call == "" || event.Decision == "" {
			continue
		}
		call, err := event.Call.Decode()
		if err != nil {
			return nil, err
		}
		found = append(found, Decision{
			Time: event.Time, TraceID: event.TraceID, Request: event.Request, Tool: event.Tool, Account: event.Account,
			Profile: call.Profile, Excerpt: call.Excerpt, Checks: call.Checks, Verdict: event.Decision, Approver: event.Approver,
			Rule: event.Rule, Reason: event.Detail, Observed: event.Kind == audit.CallObserved,
		})
	}
	if found == nil {
		return nil, hint.With(fmt.Errorf("a decision to explain was %w", store.ErrNotFound), "name a trace id, a request or a tool")
	}
	return found, nil
}

// Imagined decides a call whose arguments and facts are given as they were typed. It reaches no server.
func Imagined(ctx context.Context, tools *toolbox.Box, call config.Test, args, facts map[string]string) (Decision, error) {
	tool, err := tools.Find("", call.Tool)
	if err != nil {
		return Decision{}, hint.With(fmt.Errorf("%q is no tool, and no call in the log has that id", call.Tool), "%s", hint.Of(err))
	}
	call.Args, call.Facts = values(args, tool.Def.Args), values(facts, nil)
	d := tools.Imagine(ctx, call)
	return Decision{
		Tool: call.Tool, Account: call.Account, Profile: call.Profile,
		Checks: d.Checks, Verdict: d.Verdict, Approver: d.Approver, Rule: d.Rule, Reason: d.Reason, Observed: tool.Def.Observe,
	}, nil
}

// values takes each text as JSON, unless its type is text or it is not JSON.
func values(texts map[string]string, types map[string]config.ArgType) map[string]any {
	all := map[string]any{}
	for name, text := range texts {
		value, err := strictjson.Parse([]byte(text))
		if argType, typed := types[name]; err != nil || typed && argType.Worded() {
			value = text
		}
		all[name] = value
	}
	return all
}

// Write prints the decision for a terminal.
func (d Decision) Write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name, value string) {
		if strings.TrimSpace(value) != "" {
			fmt.Fprintf(table, "%s\t%s\n", name, render.Line(value))
		}
	}
	row("call", d.Tool+" "+d.Excerpt)
	row("account", d.Account)
	row("profile", d.Profile)
	if !d.Time.IsZero() {
		row("logged", d.Time.Local().Format(time.DateTime)+", trace "+d.TraceID)
	}
	row("request", d.Request)
	for _, check := range d.Checks {
		row(check.Rule, check.Source+"  is  "+check.Result)
		for _, value := range check.Values {
			row("", "  "+value)
		}
	}
	row("verdict", strings.TrimSpace(fmt.Sprintf("%s %s", d.Verdict, d.Approver))+", by "+d.Rule+": "+d.Reason)
	if d.Observed {
		row("", "but the tool is only observed, so the call is forwarded")
	}
	fmt.Fprintln(table)
	return table.Flush()
}
