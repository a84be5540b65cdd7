package cli

import (
	"github.com/spf13/cobra"

	"porta/internal/setup"
)

func (a *app) allowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "allow HOST",
		Short: "Let runs read from a host",
		Long: `Add a host to [network] read in porta.toml, which allows GET, HEAD and git fetch.
The file keeps its comments and layout, and stays trusted if it was trusted as it stood.`,
		Example: "  porta allow docs.example.com\n  porta allow '*.mirror.example.com'\n  porta allow 127.0.0.1:8080",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			host, err := setup.ParseHost(args[0])
			if err != nil {
				return usageError(err)
			}
			w, err := a.workspaceToSetUp()
			if err != nil {
				return err
			}
			allowed, err := setup.Allow(w, host)
			if err != nil {
				return err
			}
			if allowed.Added {
				a.say("added %s to [network] read in %s", host, allowed.Workspace.File())
			} else {
				a.say("%s is already in [network] read in %s", host, allowed.Workspace.File())
			}
			if !allowed.WasTrusted {
				a.hint("the file has changes that you have not accepted: see them with `porta trust`")
			} else if allowed.Added {
				return a.trust(cmd.Context(), allowed.Workspace, allowed.Source)
			}
			return nil
		},
	}
}
