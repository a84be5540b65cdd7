package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"porta/internal/catalog"
	"porta/internal/control"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/upstream"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer the tools of porta.toml to an MCP client, over stdio",
		Long: `Offer the tools of porta.toml to an MCP client, over stdio. Name this command in
the client's configuration, in place of the servers that it stands in front of.`,
		Example: "  claude mcp add porta -- porta mcp --profile assistant",
		Args:    cobra.NoArgs,
	}
	profile := cmd.Flags().String("profile", "", "offer only what this profile lists")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		desk, err := a.callingDesk(ctx)
		if err != nil {
			return err
		}
		if err = desk.MCP(ctx, *profile, a.stdin, a.stdout); errors.Is(err, control.ErrNoProfile) {
			return usageError(err)
		}
		return err
	}
	cmd.AddCommand(a.reviewCommand())
	return cmd
}

func (a *app) reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Show how servers have changed their tools, and accept the changes",
		Long: `Ask each MCP server for its tools, and show those that are withheld because their
definitions are no longer the pinned ones. It also says why a server is unavailable.`,
		Args: cobra.NoArgs,
	}
	yes, asJSON := cmd.Flags().Bool("yes", false, "accept every change without being asked"), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		w, cfg, err := a.config()
		if err != nil {
			return err
		}
		d, err := a.door(ctx)
		if err != nil {
			return err
		}
		servers := catalog.Servers(d.DB, w, cfg)
		defer servers.Close()
		changes, faults := []upstream.Change{}, []error{}
		for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
			found, err := servers.Server(name).Changes(ctx)
			changes, faults = append(changes, found...), append(faults, upstream.WithStderr(err))
		}
		screen := a.stdout
		if *asJSON {
			screen, faults = io.Discard, append(faults, printJSON(a.stdout, changes))
		} else if len(changes) == 0 {
			a.say("no tool has changed")
		}
		for _, change := range changes {
			if !*yes && !*asJSON && isTerminal(a.stdin) {
				screen = a.screen()
			}
			fmt.Fprintf(screen, "%s, of the MCP server %s:\n%s\n", render.Line(change.Tool), change.Server, render.Text(change.Diff()))
			if *yes || !*asJSON && isTerminal(a.stdin) && a.typed("yes", `To accept it, type "yes": `) {
				faults = append(faults, servers.Accept(ctx, change))
				continue
			}
			faults = append(faults, hint.With(fmt.Errorf("%s stays withheld", change.Tool), `type "yes" at a terminal, or pass --yes`))
		}
		return errors.Join(faults...)
	}
	return cmd
}
