package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer ID TEXT",
		Short: "Answer the agent's question",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := a.door(cmd.Context())
			if err != nil {
				return err
			}
			if _, err := d.Answer(cmd.Context(), args[0], strings.Join(args[1:], " "), owner()); err != nil {
				return err
			}
			a.say("question %s is answered", args[0])
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // An answer may mention an option.
	return cmd
}
