package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/signin"
)

func (a *app) signOutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "signout NAME", Short: "Sign a member of staff, or the owner, out of every browser", Args: cobra.ExactArgs(1)}
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		if ended, err := signin.SignOut(ctx, d.DB, args[0], owner()); !ended || err != nil {
			return cmp.Or(err, hint.With(fmt.Errorf("nobody is signed in as %q", args[0]), "the log's session.began lines have the names"))
		}
		a.say("signed %s out", render.Line(args[0]))
		return nil
	})
	return cmd
}
