package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/report"
	"porta/internal/run"
	"porta/internal/store"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runs", Short: "List this workspace's runs and undos, newest first", Args: cobra.NoArgs}
	all := cmd.Flags().Bool("all", false, "list those of every workspace")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		var filter store.RunFilter
		if !*all {
			w, err := a.workspace()
			if err != nil {
				return err
			}
			filter.Workspace = w.Root
		}
		runs, err := store.Collect(d.DB.Runs(ctx, filter))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, append([]*store.Run{}, runs...))
		case len(runs) == 0:
			a.say("there has been no run here")
			return nil
		}
		return report.WriteRuns(a.stdout, runs, *all)
	})
	return cmd
}

// findRun returns the run with an id, in whatever workspace, or for no id this workspace's latest.
func (a *app) findRun(ctx context.Context, id string) (*store.Run, error) {
	d, err := a.door(ctx)
	if err != nil {
		return nil, err
	}
	if id == "" {
		w, err := a.workspace()
		if err != nil {
			return nil, err
		}
		return run.Latest(ctx, d.DB, w, false)
	}
	record, err := d.DB.LatestRun(ctx, store.RunFilter{ID: id})
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(fmt.Errorf("no such run: %q", id), "`porta runs` lists them; paths go after --")
	}
	return record, err
}

func (a *app) reports(ctx context.Context) (report.Sources, error) {
	d, err := a.door(ctx)
	return report.Sources{Door: d, State: a.state}, err
}
