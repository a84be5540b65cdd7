package cli

import (
	"context"

	"github.com/spf13/cobra"

	"porta/internal/control"
	"porta/internal/door"
)

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Make a fresh request from one that has ended",
		Long:  "Make a fresh request from one that has ended, and print its id. It needs its own approval.",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		r, err := d.Retry(ctx, args[0])
		if err != nil {
			return err
		}
		return a.outcome(ctx, control.Local{Door: d}, r, *asJSON)
	})
	return cmd
}
