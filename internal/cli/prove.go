package cli

import "github.com/spf13/cobra"

func (a *app) proveCommand() *cobra.Command { return &cobra.Command{Use: "prove"} }
