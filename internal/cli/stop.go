package cli

import "github.com/spf13/cobra"

func (a *app) stopCommand() *cobra.Command { return &cobra.Command{Use: "stop"} }
