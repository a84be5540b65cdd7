package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/oauth"
)

func (a *app) consentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consent",
		Short: "Print a one-time code that lets an MCP client sign in",
		Long: `Print the code that the consent page of porta relay or porta serve asks for. Run it on
that server, as the user who runs it. porta token list shows who has signed in.`,
		Args: cobra.NoArgs,
	}
	lasts := cmd.Flags().Duration("for", 10*time.Minute, "how long the code is good, up to 24h")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *lasts <= 0 || *lasts > 24*time.Hour {
			return usageError(hint.With(errors.New("a code is good for a day at most, and for some time"), "pass a duration such as --for 1h"))
		}
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		code, err := oauth.NewConsentCode(cmd.Context(), d.DB, *lasts)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(a.stdout, code); err != nil {
			return err
		}
		a.hint("type it on the consent page within %s, and only if you opened that page yourself; it works once", config.Duration(*lasts))
		return nil
	}
	return cmd
}
