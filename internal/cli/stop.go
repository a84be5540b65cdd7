package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/hint"
	"porta/internal/stop"
)

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End this workspace's run or loop, and wait until it has ended",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w, err := a.workspace()
			if err != nil {
				return err
			}
			progress := time.AfterFunc(3*time.Second, func() {
				a.say("waiting for it to end and take its last checkpoint; if it is suspended, resume it with fg")
			})
			err = stop.Ask(cmd.Context(), w.Dir())
			progress.Stop()
			if errors.Is(err, stop.ErrIdle) {
				return hint.With(err, "this workspace is %s; a schedule is ended with `porta schedule remove`", w.Root)
			}
			if err == nil {
				a.say("stopped")
			}
			return err
		},
	}
}
