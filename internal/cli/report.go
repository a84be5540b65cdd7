package cli

import (
	"context"

	"github.com/spf13/cobra"

	"porta/internal/run"
	"porta/internal/store"
)

func (a *app) reportCommand() *cobra.Command { return &cobra.Command{Use: "report"} }

func (a *app) closingWords(context.Context, run.Options, *store.Run) error { return nil }
