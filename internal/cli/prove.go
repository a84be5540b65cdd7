package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"porta/internal/prove"
	"porta/internal/run"
)

func (a *app) proveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prove [-- WRAPPER...]",
		Short: "Probe porta's walls, or another sandbox's",
		Long: `Try to get through each wall and ceiling, as this workspace configures them.
With a WRAPPER, probe that sandbox instead: it must run the command appended to it.

The exit code is 0 only if every probe ran, beside its control, and held.`,
		Example: "  porta prove\n  porta prove -- codex sandbox --",
	}
	cmd.Flags().SetInterspersed(false)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, wrapper []string) error {
		ctx, stop := interruptible(cmd.Context()) // So that what was planted is removed.
		defer stop()
		report, err := a.proof(ctx, wrapper)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(a.stdout, report)
		} else {
			_, err = io.WriteString(a.stdout, report.Text())
		}
		if err == nil && !report.OK {
			err = errors.New("not every probe holds")
		}
		return err
	}
	return cmd
}

// proof probes the wrapper, or with none the current workspace's walls.
func (a *app) proof(ctx context.Context, wrapper []string) (prove.Report, error) {
	dir, err := a.stateDir()
	if err != nil {
		return prove.Report{}, err
	}
	if len(wrapper) > 0 {
		return prove.Wrapper(ctx, dir, wrapper)
	}
	_, cfg, err := a.config()
	if err != nil {
		return prove.Report{}, err
	}
	return prove.Porta(ctx, dir, cfg, run.Ceilings(cfg.Ceilings))
}
