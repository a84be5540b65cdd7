package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/notify"
	"porta/internal/render"
	"porta/internal/signin"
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
		ctx, name := cmd.Context(), strings.Join(args, "")
		if len(name) > maxName || name != render.Line(name) {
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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		passkeys, err := d.DB.Passkeys(cmd.Context(), "")
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, passkeys)
		case len(passkeys) == 0:
			a.say("there are no passkeys; `porta passkey enrol` adds one")
			return nil
		}
		table := newTable(a.stdout)
		fmt.Fprintln(table, "ID\tNAME\tHOST\tCREATED\tLAST USED")
		for _, p := range passkeys {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", p.ID, cmp.Or(p.Name, "-"), p.Host, p.Created.Local().Format(time.DateTime), p.Used.Local().Format(time.DateTime))
		}
		return table.Flush()
	}
	return cmd
}

func (a *app) passkeyRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove ID|NAME", Short: "Remove a passkey, and sign out whoever used it", Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		removed, err := signin.RemovePasskeys(cmd.Context(), d.DB, args[0], owner())
		for _, p := range removed {
			a.say("removed the passkey %s", p.ID)
		}
		return err
	}
	return cmd
}

func (a *app) signOutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "signout NAME", Short: "Sign a member of staff, or the owner, out of every browser", Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		if ended, err := signin.SignOut(cmd.Context(), d.DB, args[0], owner()); !ended || err != nil {
			return cmp.Or(err, hint.With(fmt.Errorf("nobody is signed in as %q", args[0]), "the log's session.began lines have the names"))
		}
		a.say("signed %s out", render.Line(args[0]))
		return nil
	}
	return cmd
}
