package cli

import "github.com/spf13/cobra"

func (a *app) denyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "deny ID", Short: "Refuse a request, or take back a held approval", Args: cobra.ExactArgs(1)}
	reason := cmd.Flags().String("reason", "", "`TEXT` for the agent to read")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		if _, err := d.Deny(cmd.Context(), args[0], *reason, owner()); err != nil {
			return err
		}
		a.say("request %s is denied", args[0])
		return nil
	}
	return cmd
}
