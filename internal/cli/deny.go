package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) denyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "deny ID", Short: "Refuse a request, or take back a held approval", Args: cobra.ExactArgs(1)}
	reason := cmd.Flags().String("reason", "", "`TEXT` for the agent to read")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.deny(cmd.Context(), args[0], *reason) }
	return cmd
}

func (a *app) deny(ctx context.Context, id, reason string) error {
	d, err := a.door(ctx)
	if err != nil {
		return err
	}
	if _, err := d.Deny(ctx, id, reason, owner()); err != nil {
		return err
	}
	a.say("request %s is denied", id)
	return nil
}
