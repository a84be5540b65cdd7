package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/gateway"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/store"
	"porta/internal/token"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke the tokens of applications, staff and workers"}
	cmd.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create --role app|staff|worker NAME", Short: "Print a new token, once", Args: cobra.ExactArgs(1)}
	var t store.AccessToken
	cmd.Flags().StringVar((*string)(&t.Role), "role", "", "the token's `ROLE`: app, staff or worker")
	cmd.Flags().StringSliceVar(&t.Profiles, "profile", nil, "limit it to the profile `P`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t.Name = args[0]
		if err := a.checkToken(t); err != nil {
			return usageError(err)
		}
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		text, err := gateway.CreateToken(cmd.Context(), d.DB, t, owner())
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, text)
		}
		return err
	}
	return cmd
}

func (a *app) checkToken(t store.AccessToken) error {
	const maxName = 128
	switch {
	case !slices.Contains([]token.Role{token.App, token.Staff, token.Worker}, t.Role):
		return hint.With(errors.New("a token needs one of the three roles"), "pass --role app, --role staff or --role worker")
	case t.Name == "" || len(t.Name) > maxName || t.Name != strings.TrimSpace(t.Name) || t.Name != render.Line(t.Name) || strings.ContainsFunc(t.Name, unicode.IsControl):
		return hint.With(fmt.Errorf("%q cannot name a token", t.Name), "use up to %d bytes of plain text", maxName)
	case t.Profiles == nil:
		return nil
	case t.Role == token.Worker || len(t.Profiles) == 0:
		return hint.With(errors.New("--profile names a profile, for an app or staff token"), "leave it out for a token that is not limited")
	}
	_, _, cfg, err := a.parseOnDisk()
	if err != nil {
		return err
	}
	for _, profile := range t.Profiles {
		if _, known := cfg.Profiles[profile]; !known {
			return hint.With(fmt.Errorf("there is no [profiles.%s]", profile), "%s", config.Suggest(profile, slices.Collect(maps.Keys(cfg.Profiles))))
		}
	}
	return nil
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		tokens, err := store.Collect(d.DB.AccessTokens(cmd.Context()))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, tokens)
		case len(tokens) == 0:
			a.say("there are no tokens")
			return nil
		}
		table := newTable(a.stdout)
		fmt.Fprintln(table, "NAME\tROLE\tPROFILES\tCREATED")
		for _, t := range tokens {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", render.Line(t.Name), t.Role, cmp.Or(strings.Join(t.Profiles, ","), "all"), t.Created.Local().Format(time.DateTime))
		}
		return table.Flush()
	}
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a token at once, with the conversations that it opened", Args: cobra.ExactArgs(1)}
	role := cmd.Flags().String("role", "", "only the token of this `ROLE`, if several have the name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		revoked, err := gateway.RevokeTokens(cmd.Context(), d.DB, args[0], token.Role(*role), owner())
		for _, t := range revoked {
			a.say("revoked the %s token %s", t.Role, t.Name)
		}
		return err
	}
	return cmd
}
