package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/notify"
	"porta/internal/render"
	"porta/internal/signin"
	"porta/internal/store"
)

func (a *app) passkeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "passkey", Short: "Enrol, list and remove the passkeys with which the owner approves on the web"}
	cmd.AddCommand(a.passkeyEnrolCommand(), a.passkeyListCommand(), a.passkeyRemoveCommand())
	return cmd
}

func (a *app) passkeyEnrolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "enrol [NAME]", Aliases: []string{"enroll", "add"}, Args: cobra.MaximumNArgs(1),
		Short: "Print a link that enrols one passkey, with its QR code",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		const maxName = 64
		ctx, name := cmd.Context(), optional(args)
		if name != "" && !render.IsName(name, maxName) {
			return usageError(hint.With(fmt.Errorf("%q cannot name a passkey", name), "use up to %d bytes of plain text, such as phone", maxName))
		}
		_, cfg, err := a.config()
		if err != nil {
			return err
		}
		d, err := a.door(ctx)
		if err != nil {
			return err
		}
		origin, err := notify.Pages(ctx, d.DB, cfg)
		if err != nil {
			return err
		}
		link, err := signin.NewLink(ctx, d.DB, origin, name)
		if err != nil {
			return err
		}
		code, err := signin.QR(link)
		if err != nil {
			return err
		}
		a.say("while porta serve runs, open this within %s; whoever does becomes the owner\n%s", config.Duration(signin.LinkLasts), code)
		_, err = fmt.Fprintln(a.stdout, link)
		return err
	}
	return cmd
}

func (a *app) passkeyListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the passkeys", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		passkeys, err := d.DB.Passkeys(ctx, "")
		if err != nil {
			return err
		}
		return listing[store.Passkey]{
			heading: "ID\tNAME\tHOST\tCREATED\tLAST USED",
			row: func(p store.Passkey) []string {
				return []string{p.ID, cmp.Or(p.Name, "-"), p.Host, localTime(p.Created), localTime(p.Used)}
			},
			none: "there are no passkeys; `porta passkey enrol` adds one",
		}.print(a, passkeys, *asJSON)
	})
	return cmd
}

func (a *app) passkeyRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove ID|NAME", Short: "Remove a passkey, and sign out whoever used it", Args: cobra.ExactArgs(1)}
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		removed, err := signin.RemovePasskeys(ctx, d.DB, args[0], owner())
		for _, p := range removed {
			a.say("removed the passkey %s", p.ID)
		}
		return err
	})
	return cmd
}
