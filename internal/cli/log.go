package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/store"
)

func (a *app) logCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "Print the audit log, oldest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	var filter store.EventFilter
	var since config.Duration
	cmd.Flags().StringVar(&filter.Run, "run", "", "only this `RUN`")
	cmd.Flags().StringVar(&filter.Request, "request", "", "only the request with this `ID`")
	cmd.Flags().Var(limitFlag{&since, "D"}, "since", "only this far back, such as 12h")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		if err := d.Settle(cmd.Context()); err != nil {
			return err
		}
		if since > 0 {
			filter.Since = time.Now().Add(-time.Duration(since))
		}
		printEvent := printEventLine
		if *asJSON {
			printEvent = printJSON[audit.Event]
		}
		out := bufio.NewWriter(a.stdout)
		for event, err := range d.DB.Events(cmd.Context(), filter) {
			if err == nil {
				err = printEvent(out, event)
			}
			if err != nil {
				return err
			}
		}
		return out.Flush()
	}
	cmd.AddCommand(a.logVerifyCommand())
	return cmd
}

func printEventLine(w io.Writer, e audit.Event) error {
	if e.Request != "" || e.Kind == audit.CallAllowed {
		e.Subject = "" // A hash, which --json has.
	}
	if e.Run != "" {
		e.Run = "run " + e.Run
	}
	words := slices.DeleteFunc([]string{e.Request, e.Tool, e.Subject, e.Rule, e.Detail, e.Run}, func(s string) bool { return s == "" })
	_, err := fmt.Fprintf(w, "%s  %-17s  %s\n", e.Time.Local().Format(time.DateTime), render.Line(string(e.Kind)), render.Line(strings.Join(words, "  ")))
	return err
}

func (a *app) logVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check that no line of the log was altered or removed", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		lines, heads, err := d.DB.VerifyLog(cmd.Context())
		if err != nil {
			return hint.With(fmt.Errorf("the log does not verify: %w", err), "keep a copy of %s, and trust no line from there on", a.state.Database())
		}
		if *asJSON {
			return printJSON(a.stdout, struct {
				Lines int64        `json:"lines"`
				Heads []audit.Head `json:"heads"`
			}{lines, heads})
		}
		_, err = fmt.Fprintf(a.stdout, "ok: the log is intact (%d lines)\n", lines)
		return err
	}
	return cmd
}
