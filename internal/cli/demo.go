package cli

import (
	"github.com/spf13/cobra"

	"porta/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See the whole story, with no key, network or configuration",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return demo.Run(ctx, a.stdout)
		},
	}
}
