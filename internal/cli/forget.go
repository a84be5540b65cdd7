package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"porta/internal/catalog"
	"porta/internal/door"
	"porta/internal/store"
)

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget ACCOUNT",
		Short: "Erase one account from everything that porta keeps",
		Long: `Erase one account, in every workspace: its lines of the log, its requests,
conversations, stored results, alerts, unsent notices, and its use of quotas and
budgets. This cannot be undone. The log verifies afterwards, and says that lines
were erased but not whose.`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		if args[0] == "" {
			return usageError(errors.New("the account is empty"))
		}
		erased, err := catalog.Forget(ctx, d, a.state, args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, erased)
		case erased == store.Forgotten{}:
			a.say("nothing was found of the account %q", args[0])
			a.hint("if a gateway has a database of its own, run this in that gateway's folder")
		default:
			a.say("erased %d lines of the log and %d other records", erased.Lines, erased.Records)
		}
		return nil
	})
	return cmd
}
