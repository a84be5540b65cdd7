package cli

import "github.com/spf13/cobra"

func (a *app) loopCommand() *cobra.Command { return &cobra.Command{Use: "loop"} }
