package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/control"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/request"
)

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec ID",
		Short: "Execute a held approval",
		Long:  "Execute an approval that was held, once. The exit code is 75 if the request\nstill waits, and 1 if it has ended.",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.execute(cmd.Context(), args[0], *asJSON) }
	return cmd
}

func (a *app) execute(ctx context.Context, id string, asJSON bool) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	d, err := a.door(ctx)
	if err != nil {
		return err
	}
	r, err := d.Execute(ctx, id)
	if wrong, ok := errors.AsType[*door.StateError](err); ok {
		if wrong.Request.State == request.Waiting {
			return exitWith(exitWaiting, hint.With(err, "%s", a.nextStep(wrong.Request)))
		}
		return hint.With(fmt.Errorf("nothing was executed: %w", err), "an approval is good for one execution, of exactly what was shown")
	}
	if err != nil {
		return err
	}
	return a.executed(ctx, d, r, asJSON)
}

// executed tells how a request ended.
func (a *app) executed(ctx context.Context, d *door.Door, r *request.Request, asJSON bool) error {
	if err := a.outcome(ctx, control.Local{Door: d}, r, asJSON); err != nil {
		return err
	}
	a.say("%s", r.Status())
	return nil
}
