package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer ID TEXT",
		Short: "Answer the agent's question",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.answer(cmd.Context(), args[0], strings.Join(args[1:], " "))
		},
	}
	cmd.Flags().SetInterspersed(false) // An answer may mention an option.
	return cmd
}

func (a *app) answer(ctx context.Context, id, text string) error {
	d, err := a.door(ctx)
	if err != nil {
		return err
	}
	if _, err := d.Answer(ctx, id, text, owner()); err != nil {
		return err
	}
	a.say("question %s is answered", id)
	return nil
}
