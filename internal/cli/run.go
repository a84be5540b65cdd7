package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/run"
	"porta/internal/store"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD...",
		Short: "Run a command behind walls, ceilings and the door",
		Long: `Run a command confined to this workspace: the folder of the nearest porta.toml,
else the repository's root, else the current folder.

The exit code is the command's own, or 124 if a ceiling was hit, 125 if porta
could not start it, 126 if it cannot be run, and 127 if it was not found.`,
		Example: "  porta run -- codex\n  porta run --time 30m -- claude -p 'Fix the failing tests'",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	applyFlags := ceilingFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := a.describeRun(args, applyFlags)
		if err != nil { // A run that was cut short must be finished all the same, and that may mend it.
			if options, err = a.runOptions(cmd.Context(), args, applyFlags); err != nil {
				return err
			}
		}
		options.Box, options.Open = a.box, a.door
		options.Started = func() { a.upkeep.Hasten() }
		record, err := a.runOnce(cmd.Context(), options)
		if record == nil {
			return err
		}
		return exitWith(record.Exit, err)
	}
	return cmd
}

// runOptions describes a run of command in the current folder, under the configuration in force.
func (a *app) runOptions(ctx context.Context, command []string, applyFlags func(*config.Ceilings)) (run.Options, error) {
	d, err := a.door(ctx)
	if err != nil {
		return run.Options{}, err
	}
	options, err := a.describeRun(command, applyFlags)
	options.Door = d
	return options, err
}

// describeRun is runOptions, less the door.
func (a *app) describeRun(command []string, applyFlags func(*config.Ceilings)) (run.Options, error) {
	w, cfg, err := a.config()
	if err != nil {
		return run.Options{}, err
	}
	applyFlags(&cfg.Ceilings)
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return run.Options{
		Workspace: w, Config: cfg, Command: command, Dir: dir,
		Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr,
	}, err
}

// runOnce is run.Run, with the closing words that every run gets.
func (a *app) runOnce(ctx context.Context, options run.Options) (*store.Run, error) {
	record, err := run.Run(ctx, options)
	if record == nil {
		return nil, err
	}
	a.ranIn = options.Workspace.Root
	if record.Ending == store.HitCeiling {
		a.complain(ceilingError(record.Ceiling, options.Config.Ceilings))
	}
	return record, errors.Join(err, a.closingWords(context.WithoutCancel(ctx), options, record))
}

func ceilingError(key string, c config.Ceilings) error {
	limit := map[string]fmt.Stringer{
		"time": c.Time, "memory": c.Memory, "processes": c.Processes, "disk": c.Disk,
		"tokens": c.Tokens, "tokens_per_day": c.TokensPerDay,
	}[key]
	return hint.With(fmt.Errorf("the run was stopped at its %s ceiling (%s)", key, limit),
		"if it needs more, raise %s under [ceilings] in porta.toml", key)
}
