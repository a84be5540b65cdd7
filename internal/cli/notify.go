package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/notify"
	"porta/internal/store"
)

func (a *app) notifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify", Short: "List the notices that are not yet delivered", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		queues, err := d.DB.Queues(ctx)
		if err != nil {
			return err
		}
		return listing[store.Queue]{
			heading: "RECEIVER\tWAITING\tNEXT ATTEMPT\tWORKSPACE\tFAILURE",
			row: func(q store.Queue) []string {
				return []string{q.Receiver, fmt.Sprint(q.Waiting), localTime(q.Due), q.Workspace, q.Failure}
			},
			none: "the outbox is empty",
		}.print(a, queues, *asJSON)
	})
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
				if failure := r.SendTest(cmd.Context()); failure != nil {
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
