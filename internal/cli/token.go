package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"porta/internal/door"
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
	case !render.IsName(t.Name, maxName):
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
		if err := cfg.CheckProfile(profile); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		tokens, err := store.Collect(d.DB.AccessTokens(ctx))
		if err != nil {
			return err
		}
		return listing[store.AccessToken]{
			heading: "NAME\tROLE\tPROFILES\tCREATED",
			row: func(t store.AccessToken) []string {
				return []string{t.Name, string(t.Role), cmp.Or(strings.Join(t.Profiles, ","), "all"), localTime(t.Created)}
			},
			none: "there are no tokens",
		}.print(a, tokens, *asJSON)
	})
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a token at once, with the conversations that it opened", Args: cobra.ExactArgs(1)}
	role := cmd.Flags().String("role", "", "only the token of this `ROLE`, if several have the name")
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		revoked, err := gateway.RevokeTokens(ctx, d.DB, args[0], token.Role(*role), owner())
		for _, t := range revoked {
			a.say("revoked the %s token %s", t.Role, t.Name)
		}
		return err
	})
	return cmd
}
