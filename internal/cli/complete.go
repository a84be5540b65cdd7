package cli

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/store"
)

// maxCompletions is more than anyone picks from, and few enough that Tab answers at once.
const maxCompletions = 200

// An idSource streams the ids that a command could take, each with what it stands for.
type idSource func(context.Context, *store.DB) iter.Seq2[string, string]

// completeIDs has the shell complete the first argument of each command that takes a request or a run. Line is what has been typed.
func (a *app) completeIDs(root *cobra.Command, line []string) {
	in := func(states ...request.State) store.RequestFilter { return store.RequestFilter{States: states} }
	open, lately := in(request.Waiting, request.Approved, request.Running), store.RequestFilter{EndedSince: time.Now().Add(-24 * time.Hour), Kept: true}
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "approve":
			a.complete(cmd, requestIDs(isAction, in(request.Waiting)))
		case "answer":
			a.complete(cmd, requestIDs(isQuestion, in(request.Waiting)))
		case "deny":
			a.complete(cmd, requestIDs(nil, in(request.Waiting, request.Approved)))
		case "exec":
			a.complete(cmd, requestIDs(nil, in(request.Approved)))
		case "wait":
			a.complete(cmd, requestIDs(nil, open))
		case "show", "explain":
			a.complete(cmd, requestIDs(nil, open, lately))
		case "retry":
			a.complete(cmd, requestIDs(isAction, lately))
		case "report", "diff", "undo":
			if !slices.Contains(line, "--") { // After that come paths, which the shell knows.
				a.complete(cmd, a.runIDs)
			}
		}
	}
}

func (a *app) complete(cmd *cobra.Command, source idSource) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 && a.beforeCommand(cmd, nil) == nil && a.opened != nil {
			for id, what := range source(cmd.Context(), a.opened.DB) {
				if strings.HasPrefix(id, typed) {
					found = append(found, cobra.CompletionWithDesc(id, render.Excerpt(what, 72)))
				}
				if len(found) == maxCompletions {
					break
				}
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func isQuestion(r *request.Request) bool { return r.Tool == config.QuestionTool }

func isAction(r *request.Request) bool { return !isQuestion(r) }

// requestIDs, like runIDs, ends at an error: a shell has nowhere to show one.
func requestIDs(keep func(*request.Request) bool, filters ...store.RequestFilter) idSource {
	return func(ctx context.Context, db *store.DB) iter.Seq2[string, string] {
		return func(yield func(id, what string) bool) {
			for _, filter := range filters {
				for r, err := range db.Requests(ctx, filter) {
					if err != nil || (keep == nil || keep(r)) && !yield(r.ID, r.Sentence) {
						return
					}
				}
			}
		}
	}
}

func (a *app) runIDs(ctx context.Context, db *store.DB) iter.Seq2[string, string] {
	return func(yield func(id, what string) bool) {
		w, err := a.workspace()
		if err != nil {
			return
		}
		for r, err := range db.Runs(ctx, store.RunFilter{Workspace: w.Root}) {
			if err != nil || !yield(r.ID, fmt.Sprintf("%s, %s", r.Started.Local().Format("Jan 2 15:04"), render.Command(r.Command))) {
				return
			}
		}
	}
}
