package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/request"
)

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Read a request, approve it, and execute it",
		Long:  "Show a request whole, read its id typed back at the terminal, and execute it, once.",
		Args:  cobra.ExactArgs(1),
	}
	hold := cmd.Flags().Bool("hold", false, "approve, and leave the execution to porta exec")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id := cmd.Context(), args[0]
		d, err := a.door(ctx)
		if err != nil {
			return err
		}
		r, err := d.Get(ctx, id)
		switch {
		case err != nil:
			return err
		case r.State != request.Waiting:
			return hint.With(&door.StateError{Request: r}, "%s", a.nextStep(r))
		case !isTerminal(a.stdin):
			return hint.With(errors.New("approving needs a terminal, and a person at it"), "run `porta approve %s` in a terminal", id)
		}
		if err := d.Check(ctx, r, !*hold); err != nil {
			return err
		}
		warnings, err := d.Show(ctx, a.screen(), r)
		if err != nil {
			return err
		}
		return a.approve(ctx, d, r, warnings, *hold)
	}
	return cmd
}

// approve follows the showing of all of r. It repeats what a long text may have scrolled away, and asks.
func (a *app) approve(ctx context.Context, d *door.Door, r *request.Request, warnings []string, hold bool) error {
	screen := a.screen()
	fmt.Fprintf(screen, "\n%s\n", render.Line(r.Sentence))
	for _, warning := range warnings {
		fmt.Fprintln(screen, a.palette().Paint(render.Alarm, "WARNING: "+warning))
	}
	if !a.typed(r.ID, fmt.Sprintf("To approve, type the request's id (%s): ", r.ID)) {
		return hint.With(errors.New("that is not the request's id, so nothing was approved"),
			"it still waits; `porta deny %s` refuses it", r.ID)
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	r, err := d.Approve(ctx, r.ID, door.Approval{Hash: r.Hash, By: owner(), Hold: hold})
	switch {
	case err != nil:
		return err
	case !hold:
		return a.executed(ctx, d, r, false)
	}
	a.say("%s", r.Status())
	a.hint("%s", a.nextStep(r))
	return nil
}
