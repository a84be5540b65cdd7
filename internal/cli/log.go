package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/report"
	"porta/internal/store"
)

func (a *app) logCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "Print the audit log, oldest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.Example = "  porta log --account A-1 --decision refuse --since 12h\n  porta log --tool refund --since 2027-03-01 --until 2027-04-01 --json"
	filter := logFilterFlags(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		if err := d.Settle(ctx); err != nil {
			return err
		}
		if err := d.DB.Expire(ctx, d.DB.Now()); err != nil {
			a.complain(err) // The log is still worth reading.
		}
		d.DB.AwaitJournals()
		printEvent := printEventLine
		if *asJSON {
			printEvent = printJSON[audit.Event]
		}
		out := bufio.NewWriter(a.stdout)
		for event, err := range d.DB.Events(ctx, *filter) {
			if err == nil {
				err = printEvent(out, event)
			}
			if err != nil {
				return err
			}
		}
		return out.Flush()
	})
	cmd.AddCommand(a.logVerifyCommand(), a.logHeadsCommand())
	return cmd
}

func logFilterFlags(cmd *cobra.Command) *store.EventFilter {
	f, flags := new(store.EventFilter), cmd.Flags()
	text := func(target *string, name, usage string) {
		flags.Func(name, usage, func(value string) error {
			if *target = value; value == "" { // An unset variable must not select everyone's lines.
				return errors.New("it is empty")
			}
			return nil
		})
	}
	text(&f.Account, "account", "only this `ACCOUNT`")
	text(&f.Tool, "tool", "only this `TOOL`")
	text(&f.TraceID, "trace", "only this trace `ID`")
	text(&f.TraceID, "trace-id", "the same as --trace `ID`")
	text(&f.Run, "run", "only this `RUN`")
	text(&f.Request, "request", "only the request with this `ID`")
	text((*string)(&f.Kind), "event", "only this `KIND` of event, such as alert")
	flags.Func("decision", "only this `DECISION`: allow, ask or refuse", func(value string) error {
		if f.Decision = policy.Verdict(value); !slices.Contains([]policy.Verdict{policy.Allow, policy.Ask, policy.Refuse}, f.Decision) {
			return errors.New("it is not allow, ask or refuse")
		}
		return nil
	})
	flags.Func("since", "only from this `TIME` on: 12h (ago), 22:00, 2027-03-01, or RFC 3339", setMoment(&f.Since))
	flags.Func("until", "only before this `TIME`", setMoment(&f.Until))
	return f
}

func setMoment(moment *time.Time) func(string) error {
	return func(text string) (err error) {
		if *moment, err = report.ParseSince(text, time.Now()); err != nil {
			return errors.New(hint.Of(err)) // The flag's own error quotes the text.
		}
		return nil
	}
}

func printEventLine(w io.Writer, e audit.Event) error {
	if e.Request != "" || e.Kind == audit.CallAllowed {
		e.Subject = "" // A hash, which --json has.
	}
	if e.Account == string(policy.Owner) {
		e.Account = ""
	}
	var words []string
	for _, word := range [][2]string{
		{"", e.Request},
		{"", e.Tool},
		{"", e.Subject},
		{"", e.Rule},
		{"", e.Detail},
		{"by ", e.By},
		{"account ", e.Account},
		{"run ", e.Run},
		{"trace ", e.TraceID},
	} {
		if word[1] != "" {
			words = append(words, word[0]+word[1])
		}
	}
	_, err := fmt.Fprintf(w, "%s  %-18s  %s\n", localTime(e.Time), render.Line(string(e.Kind)), render.Line(strings.Join(words, "  ")))
	return err
}
