package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/control"
	"porta/internal/hint"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/request"
)

func (a *app) docsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "docs",
		Short: "Publish and search the documents that an assistant reads",
		Long: `Publish and search the documents of porta.toml's collections.

add, renew and remove only ask: each prints its request's id, and exits with 75.
Nothing changes until you, or an owner of the collection, approve it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.proposing(&cobra.Command{
			Use: "add COLLECTION PATH...", Short: "Ask to publish Markdown, text or HTML files, or folders of them",
			Example: "  porta docs add public articles/", Args: cobra.MinimumNArgs(2),
		}, a.addDocuments),
		a.docsListCommand(),
		a.docsSearchCommand(),
		a.proposing(&cobra.Command{
			Use: "renew COLLECTION [NAME]...", Short: "Ask to renew documents; with no name, all that have expired or soon will",
			Args: cobra.MinimumNArgs(1),
		}, func(ctx context.Context, l *library.Library, p library.Proposal, names []string) (*request.Request, error) {
			names, err := l.Resolve(ctx, p.Collection, names)
			if err != nil {
				return nil, err
			}
			return l.Renew(ctx, p, names)
		}),
		a.proposing(&cobra.Command{
			Use: "remove COLLECTION NAME", Short: "Ask to delete one document", Args: cobra.ExactArgs(2),
		}, func(ctx context.Context, l *library.Library, p library.Proposal, names []string) (*request.Request, error) {
			names, err := l.Resolve(ctx, p.Collection, names)
			if err != nil {
				return nil, err
			}
			return l.Remove(ctx, p, names[0])
		}),
	)
	return cmd
}

// library returns the workspace's collections, and the named ones or else all.
func (a *app) library(ctx context.Context, names ...string) (l *library.Library, cfg *config.Config, chosen []string, err error) {
	w, cfg, err := a.config()
	if err != nil {
		return nil, nil, nil, err
	}
	if len(cfg.Collections) == 0 {
		return nil, nil, nil, usageError(hint.With(errors.New("porta.toml has no collections"), "add a table such as [collections.public], then run `porta trust`"))
	}
	d, err := a.door(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	l = library.New(d.DB, cfg)
	if chosen, err = l.Choose(policy.OwnerIn(w.Root), names...); err != nil {
		return nil, nil, nil, usageError(err)
	}
	return l, cfg, chosen, nil
}

type proposer func(context.Context, *library.Library, library.Proposal, []string) (*request.Request, error)

// proposing completes a command whose first argument is a collection, and which makes one request or none.
func (a *app) proposing(cmd *cobra.Command, propose proposer) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		l, cfg, _, err := a.library(ctx, args[0])
		if err != nil {
			return err
		}
		r, err := propose(ctx, l, library.Proposal{Door: a.opened, Caller: policy.OwnerIn(cfg.Place.Root), Collection: args[0]}, args[1:])
		switch {
		case err != nil:
			return err
		case r != nil:
			return a.outcome(ctx, control.Local{Door: a.opened}, r, *asJSON)
		}
		a.say("there is nothing to change")
		if *asJSON {
			return printJSON(a.stdout, r)
		}
		return nil
	}
	return cmd
}

func (a *app) addDocuments(ctx context.Context, l *library.Library, p library.Proposal, paths []string) (*request.Request, error) {
	files, unread, err := library.Gather(p.Caller.Workspace, paths)
	if err != nil {
		return nil, err
	}
	r, unfit, err := l.Add(ctx, p, files)
	refused := 0
	for _, left := range append(unread, unfit...) {
		if !errors.Is(left.Why, library.ErrUnchanged) {
			a.complain(fmt.Errorf("%s is left out: %w", left.Name, left.Why))
			refused++
		}
	}
	if err == nil && r == nil && (refused > 0 || len(files) == 0) {
		err = hint.With(errors.New("there is nothing that can be published"), "give Markdown, text or HTML files, saved as UTF-8")
	}
	return r, err
}

func (a *app) docsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [COLLECTION]...", Short: "List the published documents, and when they expire"}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		l, _, collections, err := a.library(cmd.Context(), names...)
		if err != nil {
			return err
		}
		entries, err := l.List(cmd.Context(), collections)
		if err != nil {
			return err
		}
		return listing[library.Entry]{
			heading: "COLLECTION\tNAME\tSTATE\tEXPIRES\tTITLE",
			row: func(e library.Entry) []string {
				expires := "never"
				if !e.Expires.IsZero() {
					expires = e.Expires.Local().Format(time.DateOnly)
				}
				return []string{e.Collection, e.Name, string(e.State), expires, e.Title}
			},
			none: "nothing is published",
			hint: "`porta docs add COLLECTION PATH` proposes documents; `porta inbox` lists what waits",
		}.print(a, entries, *asJSON)
	}
	return cmd
}

func (a *app) docsSearchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "search [COLLECTION] QUERY", Short: "Search one collection, those of a profile, or all",
		Example: "  porta docs search --profile customer 'why is my wifi slow?'", Args: cobra.MinimumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	profile := cmd.Flags().String("profile", "", "find what a conversation of this `PROFILE` would")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		l, cfg, _, err := a.library(cmd.Context())
		if err != nil {
			return err
		}
		if err := cfg.CheckProfile(*profile); err != nil && *profile != "" {
			return usageError(err)
		}
		collections := cfg.Readable(*profile)
		if len(words) > 1 && slices.Contains(collections, words[0]) {
			collections, words = words[:1], words[1:]
		}
		switch results, err := l.Search(cmd.Context(), collections, strings.Join(words, " ")); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, results)
		default:
			return a.printResults(results)
		}
	}
	return cmd
}

func (a *app) printResults(results []library.Result) error {
	if len(results) == 0 {
		a.say("nothing was found")
	}
	for _, r := range results {
		fmt.Fprintf(a.stdout, "%s (%s: %s)\n", render.Line(strings.TrimSuffix(r.Title+" > "+r.Heading, " > ")), r.Collection, render.Line(r.Source))
		if err := render.Quote(a.stdout, request.QuoteMark, strings.NewReader(r.Text)); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout)
	}
	return nil
}
