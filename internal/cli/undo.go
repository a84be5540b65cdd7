package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"porta/internal/history"
	"porta/internal/render"
	"porta/internal/run"
	"porta/internal/snapshot"
)

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [RUN] [--step N] [-- PATH...]",
		Short: "Take back what a run did to your files",
		Long: `Take back what a run changed, and nothing else. An undo is recorded like a run,
so a second "porta undo" takes back the first.

If a file that the run changed has been changed again since, nothing is undone
until you add --keep or --force.`,
		Example: "  porta undo\n  porta undo --step 2\n  porta undo -- notes.txt src",
	}
	step := cmd.Flags().Uint32("step", 0, "go back to how step `N` left things")
	force := cmd.Flags().Bool("force", false, "overwrite what has changed since the run")
	keep := cmd.Flags().Bool("keep", false, "leave what has changed since the run, and undo the rest")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, paths, err := runAndPaths(cmd, args)
		if err != nil {
			return err
		}
		o := run.UndoOptions{
			Scope: history.Scope{Run: id, Step: int(*step)}, ToStep: cmd.Flags().Changed("step"),
			Command: append([]string{"porta"}, os.Args[1:]...), Stderr: a.stderr,
		}
		for _, path := range paths {
			o.Scope.Paths = append(o.Scope.Paths, snapshot.Path(path))
		}
		switch {
		case *force && *keep:
			return usageError(errors.New("give --force or --keep, not both"))
		case *force:
			o.OnConflict = history.Overwrite
		case *keep:
			o.OnConflict = history.Keep
		}
		if o.Door, err = a.door(cmd.Context()); err != nil {
			return err
		}
		if o.Workspace, err = a.workspace(); err != nil {
			return err
		}
		if id != "" {
			record, err := a.findRun(cmd.Context(), id)
			if err != nil {
				return err
			}
			o.Workspace.Root = record.Workspace
		}

		undone, err := run.Undo(cmd.Context(), o)
		if refusal, ok := errors.AsType[*history.ConflictError](err); ok {
			a.sayPaths("", refusal.Conflicts)
			if *asJSON {
				return errors.Join(err, printJSON(a.stdout, refusal))
			}
		}
		if undone == nil {
			return err
		}
		if a.sayUndone(undone, len(paths) > 0); *asJSON {
			return errors.Join(err, printJSON(a.stdout, undone))
		}
		return err
	}
	return cmd
}

func (a *app) sayUndone(undone *run.Undone, somePaths bool) {
	what := "run " + undone.Run
	switch {
	case undone.Redo:
		what = "the undo " + undone.Run
	case undone.Step > 0:
		what += fmt.Sprintf(" after step %d", undone.Step)
	}
	if somePaths {
		what += ", at those paths"
	}
	a.sayPaths("left ", undone.Left)
	if undone.ID == "" {
		a.say("nothing is left to undo of %s", what)
		a.hint("`porta runs` shows which runs changed files")
		return
	}
	a.say("took back %s", what)
	a.hint("`porta undo %s` takes this back in turn", undone.ID)
}

func (a *app) sayPaths(lead string, paths []history.Conflict) {
	const most = 20
	for _, c := range paths[:min(len(paths), most)] {
		a.say("%s%s: %s", lead, render.Line(c.Path), render.Line(c.Why))
	}
	if len(paths) > most {
		a.say("%s%d more, which --json lists", lead, len(paths)-most)
	}
}
