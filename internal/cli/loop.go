package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/loop"
	"porta/internal/run"
	"porta/internal/store"
)

// loopFlags are the flags that loop and schedule share.
type loopFlags struct {
	prompt, stopFile pathFlag
	until            loop.Until
	cycles, idle     uint
	applyCeilings    func(*config.Ceilings)
}

func addLoopFlags(cmd *cobra.Command) *loopFlags {
	f, flags := &loopFlags{}, cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.Var(&f.prompt, "prompt", "what each cycle reads on stdin (default "+loop.DefaultPrompt+", if there is one)")
	flags.Var(&f.until, "until", "when to end, such as 07:00 or 8h")
	flags.UintVar(&f.cycles, "cycles", 0, "end after `N` cycles")
	flags.UintVar(&f.idle, "idle", 3, "end after `N` cycles in a row that changed nothing; 0 never does")
	flags.Var(&f.stopFile, "stop-file", "end once this file exists (default "+loop.DefaultStopFile+")")
	f.applyCeilings = ceilingFlags(cmd)
	return f
}

// pathFlag is a flag that holds an absolute path.
type pathFlag string

func (p *pathFlag) Set(text string) error {
	if text == "" {
		return errors.New("want the name of a file")
	}
	path, err := filepath.Abs(text)
	*p = pathFlag(path)
	return err
}

func (p *pathFlag) String() string { return string(*p) }
func (*pathFlag) Type() string     { return "FILE" }

func (a *app) loopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "loop [flags] -- CMD...",
		Short: "Run a command cycle after cycle, each one a run",
		Long: `Run a command again and again, each time as "porta run" would. It reads on stdin
the prompt, then your answers and what became of its requests since the last cycle.

The loop ends at --until, after --cycles, on the stop file or "porta stop", when
a cycle hits a ceiling or cannot start, or when cycles stop changing anything.
It sleeps through a subscription's usage limit.`,
		Example: "  porta loop --prompt PROMPT.md --until 07:00 -- codex exec\n  porta loop --cycles 5 -- claude -p",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := addLoopFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := a.runOptions(cmd.Context(), args, flags.applyCeilings)
		if err != nil {
			return exitWith(run.ExitCannotStart, err)
		}
		ctx, release, err := loop.Claim(cmd.Context(), options.Workspace)
		if err != nil {
			return exitWith(run.ExitCannotStart, err)
		}
		defer release()
		l := loop.Loop{
			Limits: loop.Limits{
				Until: flags.until.From(time.Now()), Cycles: int(flags.cycles), Idle: int(flags.idle),
				StopFile: cmp.Or(string(flags.stopFile), filepath.Join(options.Workspace.Root, loop.DefaultStopFile)),
			},
			Briefer: a.briefing(options, flags),
			Cycle: func(ctx context.Context, brief string) (*store.Run, error) {
				return a.cycle(ctx, args, flags, brief)
			},
			Say: a.say,
		}
		end, err := l.Run(ctx)
		if _, ofCycle := errors.AsType[*exitError](err); err != nil && !ofCycle {
			return usageError(err)
		}
		a.say("the loop ended after %s: %s", english.Plural(end.Cycles, "cycle", ""), cmp.Or(end.Why, "the next could not be run"))
		return cmp.Or(err, exitWith(end.Exit, nil))
	}
	return cmd
}

func (a *app) briefing(options run.Options, flags *loopFlags) *loop.Briefing {
	return &loop.Briefing{Workspace: options.Workspace, Config: options.Config, Door: options.Door, Prompt: string(flags.prompt), Say: a.say}
}

// cycle reads the configuration afresh, so that one which is no longer trusted ends the loop.
func (a *app) cycle(ctx context.Context, command []string, flags *loopFlags, brief string) (*store.Run, error) {
	options, err := a.runOptions(ctx, command, flags.applyCeilings)
	if err != nil {
		return nil, exitWith(run.ExitCannotStart, err)
	}
	options.Stdin = strings.NewReader(brief)
	record, err := a.runOnce(ctx, options)
	switch {
	case err == nil:
		return record, nil
	case record != nil && record.Ending == store.Broke:
		return record, exitWith(record.Exit, err)
	}
	return record, exitWith(run.ExitCannotStart, err)
}
