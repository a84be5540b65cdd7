package cli

import "github.com/spf13/cobra"

func (a *app) allowCommand() *cobra.Command { return &cobra.Command{Use: "allow"} }
