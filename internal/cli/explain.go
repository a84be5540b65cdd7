package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/store"
	"porta/internal/strictjson"
)

// explanation is one decision, logged or imagined.
type explanation struct {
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

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [TRACE-ID | REQUEST-ID | TOOL [NAME=VALUE]...]",
		Short: "Say why a call is decided as it is",
		Long: `Show each rule, the values it saw and its verdict: for a logged call, by its trace
id or its request's id (with neither, the latest refusal), or for an imagined
call of a tool, under the porta.toml on disk. An imagined call reaches no
server, so its facts are given with --fact. A VALUE that is JSON is read as such.`,
		Example: `  porta explain 4bf92f3577b34da6a3ce929d0e0e4736
  porta explain reboot_router router_id=R-2 --profile customer --account A-1 \
    --fact 'router={"id":"R-2","account":"A-2","address":"9 Oak Lane"}'`,
	}
	asJSON := jsonFlag(cmd)
	var test config.Test
	cmd.Flags().StringVar(&test.Profile, "profile", "", "the imagined caller's profile `P`")
	cmd.Flags().StringVar(&test.Account, "account", "", "the imagined caller's account `A`")
	cmd.Flags().StringVar(&test.Actor, "actor", "", "the `NAME` of who acts on the account")
	cmd.Flags().BoolVar(&test.Tainted, "tainted", false, "the conversation has read untrusted text")
	cmd.Flags().StringArrayVar(&test.Said, "said", nil, "a `MESSAGE` of the person's")
	cmd.Flags().StringArrayVar(&test.Called, "called", nil, "a `TOOL` that was used")
	facts := cmd.Flags().StringArray("fact", nil, "a fact, as `NAME=JSON`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var id string
		if len(args) > 0 {
			id = args[0]
		}
		found, err := a.explainLogged(cmd.Context(), id)
		if errors.Is(err, store.ErrNotFound) && id != "" {
			test.Tool = id
			found, err = a.explainImagined(cmd.Context(), test, args[1:], *facts)
		}
		if err != nil {
			return err
		}
		for _, e := range found {
			if *asJSON {
				err = errors.Join(err, printJSON(a.stdout, e))
			} else {
				e.print(a.stdout)
			}
		}
		return err
	}
	return cmd
}

// explainLogged returns the decisions that have an id, or the latest refusal.
func (a *app) explainLogged(ctx context.Context, id string) (found []explanation, err error) {
	d, err := a.door(ctx)
	if err != nil {
		return nil, err
	}
	store.AwaitJournals()
	filter := store.EventFilter{Request: id}
	if id == "" {
		filter = store.EventFilter{Kind: audit.CallRefused, Last: 1}
	} else if len(id) == len(audit.NewTraceID()) {
		filter = store.EventFilter{TraceID: id}
	}
	for event, err := range d.DB.Events(ctx, filter) {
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
		found = append(found, explanation{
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

func (a *app) explainImagined(ctx context.Context, test config.Test, args, facts []string) ([]explanation, error) {
	w, _, cfg, err := a.parseOnDisk()
	if err != nil {
		return nil, err
	}
	tools := a.tools(nil, w, cfg)
	tool, err := tools.Find("", test.Tool)
	if err != nil {
		return nil, hint.With(fmt.Errorf("%q is no tool, and no call in the log has that id", test.Tool), "%s", hint.Of(err))
	}
	if test.Args, err = readValues(args, tool.Def.Args); err == nil {
		test.Facts, err = readValues(facts, nil)
	}
	if err != nil {
		return nil, usageError(err)
	}
	d := tools.Imagine(ctx, test)
	return []explanation{{
		Tool: test.Tool, Account: test.Account, Profile: test.Profile,
		Checks: d.Checks, Verdict: d.Verdict, Approver: d.Approver, Rule: d.Rule, Reason: d.Reason, Observed: tool.Def.Observe,
	}}, nil
}

// readValues reads NAME=VALUE words, taking a value as JSON unless its type is text or it is not JSON.
func readValues(words []string, types map[string]config.ArgType) (map[string]any, error) {
	values := map[string]any{}
	for _, word := range words {
		name, text, err := cutAssignment(word)
		if err != nil {
			return nil, err
		}
		argType, typed := types[name]
		if values[name], err = strictjson.Parse([]byte(text)); err != nil || typed && argType.Worded() {
			values[name] = text
		}
	}
	return values, nil
}

func (e explanation) print(w io.Writer) {
	table := newTable(w)
	row := func(name, value string) {
		if strings.TrimSpace(value) != "" {
			fmt.Fprintf(table, "%s\t%s\n", name, render.Line(value))
		}
	}
	row("call", e.Tool+" "+e.Excerpt)
	row("account", e.Account)
	row("profile", e.Profile)
	if !e.Time.IsZero() {
		row("logged", e.Time.Local().Format(time.DateTime)+", trace "+e.TraceID)
	}
	row("request", e.Request)
	for _, check := range e.Checks {
		row(check.Rule, check.Source+"  is  "+check.Result)
		for _, value := range check.Values {
			row("", "  "+value)
		}
	}
	row("verdict", strings.TrimSpace(fmt.Sprintf("%s %s", e.Verdict, e.Approver))+", by "+e.Rule+": "+e.Reason)
	if e.Observed {
		row("", "but the tool is only observed, so the call is forwarded")
	}
	fmt.Fprintln(table)
	_ = table.Flush() // A closed stdout needs no message.
}
