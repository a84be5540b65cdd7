package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"porta/internal/worker"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take tasks from a relay, and have Codex do each in a run",
		Long: `Take tasks from the relay under [worker] in the trusted porta.toml, one at a time.
Each is a run in one of the listed workspaces, under that workspace's own porta.toml.
What Codex wants approved waits in your inbox.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.workerOptions(cmd.Context())
			if err != nil {
				return err
			}
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			return worker.Serve(ctx, options)
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "pair",
		Short:   "Read the relay's token for this worker on stdin, try it and keep it",
		Example: "  ssh relay.example.com porta token create --role worker home | porta worker pair",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.workerOptions(cmd.Context())
			if err != nil {
				return err
			}
			if err := worker.Pair(cmd.Context(), options, a.readToken()); err != nil {
				return err
			}
			a.say("paired")
			a.hint("start taking tasks with `porta worker`")
			return nil
		},
	}, &cobra.Command{
		Use:    "task",
		Short:  "Do one task for the worker that started this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // The worker's log may lose its reader.
			options, err := a.workerOptions(ctx)
			if err != nil {
				return err
			}
			return worker.Do(ctx, options, a.stdin, a.stdout)
		},
	})
	return cmd
}

func (a *app) workerOptions(ctx context.Context) (worker.Options, error) {
	w, err := a.workspace()
	if err != nil {
		return worker.Options{}, err
	}
	d, err := a.door(ctx)
	return worker.Options{Door: d, Home: w, Run: a.runOnce, Say: a.say, Complain: a.complainer()}, err
}

// readToken reads a line, unseen if it is typed. One that is cut short is judged as it stands.
func (a *app) readToken() string {
	const longest = 1 << 10
	var line []byte
	if isTerminal(a.stdin) {
		fmt.Fprint(a.stderr, "The worker's token: ")
		line, _ = term.ReadPassword(int(a.stdin.Fd()))
		fmt.Fprintln(a.stderr)
	} else {
		line, _ = bufio.NewReader(io.LimitReader(a.stdin, longest)).ReadBytes('\n')
	}
	return strings.Trim(string(line), " \t\r\n\ufeff")
}
