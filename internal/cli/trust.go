package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/setup"
	"porta/internal/view"
	"porta/internal/workspace"
)

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Show what porta.toml grants, and accept it",
		Long: `Show what porta.toml grants, and accept it. The file may have come with a cloned
repository, or been changed by an agent, so it counts only as you last accepted it.`,
		Args: cobra.NoArgs,
	}
	yes := cmd.Flags().Bool("yes", false, "accept without being asked")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, source, cfg, err := a.configOnDisk(cmd.Context())
		if err != nil {
			return err
		}
		folders, err := view.Folders(w.State, cfg)
		if err != nil {
			return usageError(err)
		}
		canAsk := !*yes && isTerminal(a.stdin)
		screen := a.stdout
		if canAsk {
			screen = a.screen()
		}
		if err := printGrants(screen, w, source, cfg); err != nil {
			return err
		}
		for _, moved := range folders {
			if moved.Was != "" {
				fmt.Fprintf(screen, "WARNING: %s\n", render.Line(moved.Named+" now leads to "+moved.Real+", and before to "+moved.Was))
			}
		}
		if !*yes && (!canAsk || !a.typed("yes", `To trust it, type "yes": `)) {
			return hint.With(errors.New("nothing was trusted"), `type "yes" at a terminal, or pass --yes`)
		}
		if err := view.Accept(w.State, cfg, folders); err != nil {
			return err
		}
		if err := a.trust(cmd.Context(), w, source); err != nil {
			return err
		}
		a.say("trusted")
		return nil
	}
	return cmd
}

func (a *app) trust(ctx context.Context, w workspace.Workspace, source workspace.Source) error {
	d, err := a.door(ctx)
	if err != nil {
		return err
	}
	return setup.Trust(ctx, d.DB, w, source, owner())
}

// printGrants marks what differs from the configuration that was trusted before.
func printGrants(out io.Writer, w workspace.Workspace, source workspace.Source, cfg *config.Config) error {
	if source.Exists {
		fmt.Fprintf(out, "%s grants a run, besides its workspace:\n", render.Line(w.File()))
	} else {
		fmt.Fprintf(out, "%s has no porta.toml, so the defaults apply:\n", render.Line(w.Root))
	}
	before := cfg
	if trusted, err := w.TrustedSource(); err == nil && trusted.Exists {
		if old, err := w.Trusted(); err == nil { // One that no longer parses is being replaced anyway.
			before = old
		}
	}
	table := newTable(out)
	for mark, g := range config.CompareGrants(before.Grants(), cfg.Grants()) {
		fmt.Fprintf(table, "%c %s\t%s\n", mark, g.Topic, render.Line(g.Detail))
	}
	return table.Flush()
}
