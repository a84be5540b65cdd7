package cli

import "github.com/spf13/cobra"

func (a *app) guardCommand() *cobra.Command { return &cobra.Command{Use: "guard"} }
