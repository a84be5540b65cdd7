package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/config"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Block until a request ends, and print its result",
		Long:  "Block until a request ends, and print its result. The exit code is 0 only if it is done.",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	var timeout config.Duration
	cmd.Flags().Var(limitFlag{&timeout, "D"}, "timeout", "give up after this long, with exit code 75")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		desk, err := a.desk(cmd.Context())
		if err != nil {
			return err
		}
		patience := cmd.Context()
		if timeout > 0 {
			var cancel context.CancelFunc
			patience, cancel = context.WithTimeout(patience, time.Duration(timeout))
			defer cancel()
		}
		r, err := desk.Wait(patience, args[0])
		if err != nil && patience.Err() != nil {
			r, err = desk.Get(cmd.Context(), args[0])
		}
		if err != nil {
			return err
		}
		return a.outcome(cmd.Context(), desk, r, *asJSON)
	}
	return cmd
}
