package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask TEXT",
		Short: "Put a question in the owner's inbox",
		Long:  "Put a question in the owner's inbox, print its id, and exit with 75 at once.\n`porta wait ID` prints the answer when it comes.",
		Args:  cobra.MinimumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		desk, err := a.callingDesk(cmd.Context())
		if err != nil {
			return err
		}
		r, err := desk.Ask(cmd.Context(), strings.Join(args, " "))
		if err != nil {
			return err
		}
		return a.outcome(cmd.Context(), desk, r, *asJSON)
	}
	return cmd
}
