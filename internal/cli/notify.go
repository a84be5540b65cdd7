package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/notify"
	"porta/internal/render"
	"porta/internal/store"
)

func (a *app) notifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify", Short: "List the notices that are not yet delivered", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		queues, err := d.DB.Queues(cmd.Context())
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, queues)
		case len(queues) == 0:
			a.say("the outbox is empty")
			return nil
		}
		table := newTable(a.stdout)
		fmt.Fprintln(table, "RECEIVER\tWAITING\tNEXT ATTEMPT\tWORKSPACE\tFAILURE")
		for _, q := range queues {
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n",
				render.Line(q.Receiver), q.Waiting, q.Due.Local().Format(time.DateTime), render.Line(q.Workspace), render.Line(q.Failure))
		}
		return table.Flush()
	}
	cmd.AddCommand(a.notifySecretCommand(), a.notifyTestCommand())
	return cmd
}

// receivers returns the current workspace's [[notify]] tables, of which there must be one.
func (a *app) receivers(ctx context.Context) (receivers []notify.Receiver, err error) {
	_, cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	if len(cfg.Notify) == 0 {
		return nil, usageError(hint.With(errors.New("this workspace notifies nobody"), "add a [[notify]] table to porta.toml"))
	}
	d, err := a.door(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range cfg.Notify {
		receivers = append(receivers, notify.Receiver{DB: d.DB, Config: cfg, Notify: n})
	}
	return receivers, nil
}

func (a *app) notifySecretCommand() *cobra.Command {
	return &cobra.Command{
		Use: "secret [URL]", Short: "Print the secret with which a webhook's messages are signed", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			receivers, err := a.receivers(cmd.Context())
			if err != nil {
				return err
			}
			hooks := slices.DeleteFunc(receivers, func(r notify.Receiver) bool {
				return r.Webhook.Host == "" || len(args) > 0 && args[0] != r.Webhook.String()
			})
			if len(hooks) == 0 || slices.ContainsFunc(hooks, func(r notify.Receiver) bool { return r.Receiver() != hooks[0].Receiver() }) {
				return usageError(hint.With(errors.New("that names no one webhook"), "give its URL as porta.toml has it"))
			}
			secret, err := hooks[0].SigningSecret(cmd.Context())
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, secret)
			}
			return err
		},
	}
}

func (a *app) notifyTestCommand() *cobra.Command {
	return &cobra.Command{
		Use: "test", Short: "Send each receiver a test, and say how it went", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			receivers, err := a.receivers(cmd.Context())
			for _, r := range receivers {
				about := audit.About{TraceID: audit.NewTraceID(), Workspace: r.Config.Place.Root, Detail: "this is a test"}
				test := store.Message{ID: "msg_" + rand.Text(), Notice: audit.Notice{Topic: "test", Time: time.Now().UTC(), About: about}}
				if failure := r.Send(cmd.Context(), test); failure != nil {
					a.complain(fmt.Errorf("%s: %w", r.Receiver(), failure))
					err = exitWith(exitFailed, nil)
				} else {
					a.say("%s accepted it", r.Receiver())
				}
			}
			return err
		},
	}
}

// How long receivers may delay the end of a command. A run waits longer, since no porta may follow it until the morning.
const (
	commandGrace = 2 * time.Second
	runGrace     = 5 * time.Second
)

// endUpkeep ends the background work. Its failure is told, and is not the command's.
func (a *app) endUpkeep() {
	grace := commandGrace
	if a.ranIn != "" {
		grace = runGrace
	}
	unsent, err := a.upkeep.Stop(grace)
	if err != nil {
		a.complain(err)
	}
	for _, q := range unsent {
		if a.ranIn != "" && q.Workspace == a.ranIn && q.Failure != "" {
			a.complain(hint.With(fmt.Errorf("%s has not taken its notices: %s", q.Receiver, q.Failure), "they are kept, and the next porta tries again"))
		}
	}
}
