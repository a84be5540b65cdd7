package cli

import (
	"github.com/spf13/cobra"

	"porta/internal/control"
)

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Make a fresh request from one that has ended",
		Long:  "Make a fresh request from one that has ended, and print its id. It needs its own approval.",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		r, err := d.Retry(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.outcome(cmd.Context(), control.Local{Door: d}, r, *asJSON)
	}
	return cmd
}
