package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/explain"
	"porta/internal/store"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [TRACE-ID | REQUEST-ID | TOOL [NAME=VALUE]...]",
		Short: "Say why a call is decided as it is",
		Long: `Show each rule, the values it saw and its verdict: for a logged call, by its trace
id or its request's id (with neither, the latest refusal), or for an imagined
call of a tool, under the porta.toml on disk. An imagined call reaches no
server, so its facts are given with --fact. A VALUE that is JSON is read as such.`,
		Example: `  porta explain 4bf92f3577b34da6a3ce929d0e0e4736
  porta explain reboot_router router_id=R-2 --profile customer --account A-1 \
    --fact 'router={"id":"R-2","account":"A-2","address":"9 Oak Lane"}'`,
	}
	asJSON := jsonFlag(cmd)
	var test config.Test
	cmd.Flags().StringVar(&test.Profile, "profile", "", "the imagined caller's profile `P`")
	cmd.Flags().StringVar(&test.Account, "account", "", "the imagined caller's account `A`")
	cmd.Flags().StringVar(&test.Actor, "actor", "", "the `NAME` of who acts on the account")
	cmd.Flags().BoolVar(&test.Tainted, "tainted", false, "the conversation has read untrusted text")
	cmd.Flags().StringArrayVar(&test.Said, "said", nil, "a `MESSAGE` of the person's")
	cmd.Flags().StringArrayVar(&test.Called, "called", nil, "a `TOOL` that was used")
	facts := cmd.Flags().StringArray("fact", nil, "a fact, as `NAME=JSON`")
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
		found, err := explain.Logged(ctx, d.DB, optional(args))
		if test.Tool = optional(args); errors.Is(err, store.ErrNotFound) && test.Tool != "" {
			found, err = a.explainImagined(ctx, test, args[1:], *facts)
		}
		if err != nil {
			return err
		}
		for _, e := range found {
			if *asJSON {
				err = errors.Join(err, printJSON(a.stdout, e))
			} else {
				err = errors.Join(err, e.Write(a.stdout))
			}
		}
		return err
	})
	return cmd
}

func (a *app) explainImagined(ctx context.Context, test config.Test, argWords, factWords []string) ([]explain.Decision, error) {
	w, _, cfg, err := a.parseOnDisk()
	if err != nil {
		return nil, err
	}
	args, badArg := assignments(argWords)
	facts, badFact := assignments(factWords)
	if err := cmp.Or(badArg, badFact); err != nil {
		return nil, usageError(err)
	}
	decision, err := explain.Imagined(ctx, a.tools(nil, w, cfg), test, args, facts)
	return []explain.Decision{decision}, err
}

func assignments(words []string) (map[string]string, error) {
	values := map[string]string{}
	for _, word := range words {
		name, value, err := cutAssignment(word)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}
