package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/report"
	"porta/internal/run"
	"porta/internal/store"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report [RUN]",
		Short:   "Tell what a run did, or a night's runs, on one screen",
		Example: "  porta report\n  porta report --since 12h\n  porta report --since 22:00",
		Args:    cobra.MaximumNArgs(1),
	}
	since := cmd.Flags().String("since", "", "cover every run since `WHEN`: 12h, 22:00 or 2027-03-01")
	all := cmd.Flags().Bool("all", false, "cut no list short")
	asJSON := jsonFlag(cmd)
	show := func(r interface{ Write(io.Writer, bool) error }, err error) error {
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, r)
		}
		return r.Write(a.stdout, *all)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		reports, err := a.reports(ctx)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("since") {
			record, err := a.findRun(ctx, optional(args))
			if err != nil {
				return err
			}
			return show(reports.Full(ctx, record))
		}
		from, err := report.ParseSince(*since, time.Now())
		if len(args) > 0 {
			err = errors.New("give a run or --since, not both")
		}
		if err != nil {
			return usageError(err)
		}
		w, err := a.workspace()
		if err != nil {
			return err
		}
		return show(reports.Night(ctx, w.Root, from))
	}
	return cmd
}

// closingWords is the short report that ends every run.
func (a *app) closingWords(ctx context.Context, options run.Options, record *store.Run) error {
	r, err := report.Sources{Door: a.opened, State: options.Workspace.State}.Short(ctx, record)
	if err != nil {
		return err
	}
	return r.WriteShort(a.stderr)
}
