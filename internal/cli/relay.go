package cli

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/relay"
	"porta/internal/render"
	"porta/internal/task"
)

func (a *app) relayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Take tasks from ChatGPT or Claude, and hold them for your worker",
		Long: `Serve the remote MCP server of the trusted porta.toml's [relay]. The access log goes to stdout.
Give the worker its token with: porta token create --role worker NAME`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(a.relayTasksCommand(), a.relayResolveCommand())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, cfg, err := a.config()
		if err != nil {
			return err
		}
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		ctx, stop := untilStopped(cmd.Context())
		defer stop()
		return relay.Serve(ctx, relay.Options{Config: cfg.Relay, DB: d.DB, State: a.state, AccessLog: a.stdout, Say: a.say, Complain: a.complainer()})
	}
	return cmd
}

func (a *app) relayTasksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tasks", Short: "List the relay's tasks, oldest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		views, table := []relay.Task{}, newTable(a.stdout)
		fmt.Fprintln(table, "ID\tSTATE\tWORKSPACE\tCREATED\tINSTRUCTION")
		for t, err := range d.DB.Tasks(ctx, "", 0, math.MaxInt32) {
			if err != nil {
				return err
			}
			if *asJSON {
				views = append(views, relay.View(t))
			} else {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", t.ID, t.State, t.Workspace, localTime(t.Created), render.Excerpt(t.Instruction, 40))
			}
		}
		if *asJSON {
			return printJSON(a.stdout, views)
		}
		return table.Flush()
	})
	return cmd
}

func (a *app) relayResolveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resolve TASK succeeded|failed|cancelled|timed_out",
		Short: "Say how a task that needs reconciliation ended, so that the queue goes on",
		Long:  "Look at the workspace first: the task may have done all, some or none of its work. Nothing is run again.",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, state := args[0], task.State(args[1])
			if !state.Final() {
				return usageError(hint.With(fmt.Errorf("%q is not a final state", state), "name succeeded, failed, cancelled or timed_out"))
			}
			d, err := a.door(cmd.Context())
			if err != nil {
				return err
			}
			if err = relay.Resolve(cmd.Context(), d.DB, id, state); err == nil {
				a.say("the task %s is %s", id, state)
			}
			return err
		},
	}
}
