package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/build"
	"porta/internal/snapshot"
	"porta/internal/store"
)

type storedFormats struct {
	Database    int `json:"database"`
	Checkpoints int `json:"checkpoints"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Say which build this is, and which formats it stores",
		Args:  cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		info, formats := build.Read(), storedFormats{store.Format(), snapshot.Format}
		if *asJSON {
			return printJSON(a.stdout, struct {
				build.Info
				Formats storedFormats `json:"formats"`
			}{info, formats})
		}
		table := newTable(a.stdout)
		fmt.Fprintf(table, "porta %s\n", info.Version)
		if info.Commit != "" {
			fmt.Fprintf(table, "commit\t%s, of %s\n", info.Commit, info.Committed)
		}
		fmt.Fprintf(table, "built\twith %s, for %s\n", info.Go, info.Platform)
		fmt.Fprintf(table, "formats\tdatabase %d, checkpoints %d\n", formats.Database, formats.Checkpoints)
		return table.Flush()
	}
	return cmd
}
