package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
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
		if err := errors.Join(view.Accept(w.State, cfg, folders), a.trust(cmd.Context(), w, source)); err != nil {
			return err
		}
		a.say("trusted")
		return nil
	}
	return cmd
}

// printGrants marks with + what the configuration trusted before did not grant, and with - what only that one did.
func printGrants(out io.Writer, w workspace.Workspace, source workspace.Source, cfg *config.Config) error {
	if source.Exists {
		fmt.Fprintf(out, "%s grants a run, besides its workspace:\n", render.Line(w.File()))
	} else {
		fmt.Fprintf(out, "%s has no porta.toml, so the defaults apply:\n", render.Line(w.Root))
	}
	grants := cfg.Grants()
	before := grants
	if trusted, err := w.TrustedSource(); err == nil && trusted.Exists {
		if old, err := w.Trusted(); err == nil { // One that no longer parses is being replaced anyway.
			before = old.Grants()
		}
	}
	table := newTable(out)
	for _, g := range grants {
		mark := " "
		if !slices.Contains(before, g) {
			mark = "+"
		}
		fmt.Fprintf(table, "%s %s\t%s\n", mark, g.Topic, render.Line(g.Detail))
	}
	for _, g := range before {
		if !slices.Contains(grants, g) {
			fmt.Fprintf(table, "- %s\t%s\n", g.Topic, render.Line(g.Detail))
		}
	}
	return table.Flush()
}
