package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"porta/internal/control"
	"porta/internal/render"
	"porta/internal/request"
)

func (a *app) inboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "List the requests that wait, oldest first",
		Long:  "List the requests that wait, oldest first. At a terminal, go on to read and answer them one by one.",
		Args:  cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	onlyList := cmd.Flags().Bool("list", false, "only list them, even at a terminal")
	tool := cmd.Flags().String("tool", "", "only the requests for this tool")
	account := cmd.Flags().String("account", "", "only the requests of this account")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		desk, err := a.desk(cmd.Context())
		if err != nil {
			return err
		}
		waiting, err := desk.Inbox(cmd.Context())
		if err != nil {
			return err
		}
		waiting = slices.DeleteFunc(waiting, func(r *request.Request) bool {
			return *tool != "" && r.Tool != *tool || *account != "" && r.Caller.Account != *account
		})
		if !*asJSON {
			return a.showInbox(cmd.Context(), waiting, *onlyList)
		}
		return a.printInboxJSON(cmd.Context(), desk, waiting)
	}
	return cmd
}

// printInboxJSON holds one whole request at a time.
func (a *app) printInboxJSON(ctx context.Context, desk control.Desk, waiting []*request.Request) error {
	fmt.Fprint(a.stdout, "[")
	for i, listed := range waiting {
		r, err := desk.Get(ctx, listed.ID)
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprint(a.stdout, ",")
		}
		whole, err := toJSON(ctx, desk, r)
		if err != nil {
			return err
		}
		encoded, err := render.JSON(whole)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "%s", encoded)
	}
	_, err := fmt.Fprintln(a.stdout, "]")
	return err
}

func (a *app) showInbox(ctx context.Context, waiting []*request.Request, onlyList bool) error {
	a.printInbox(waiting)
	switch a.printPiles(waiting); {
	case len(waiting) == 0:
		a.say("nothing is waiting")
	case a.inside:
	case onlyList || !isTerminal(a.stdin) || !isTerminal(a.stdout):
		a.hint("`porta approve ID` shows one whole, and asks you; `porta deny ID` refuses it; `porta answer ID TEXT` answers a question")
	default:
		return stepper{a, a.opened, waiting}.run(ctx)
	}
	return nil
}

func (a *app) printInbox(waiting []*request.Request) {
	const indent, glimpses = "            ", 3
	paint := a.palette().Paint
	for _, r := range waiting {
		fmt.Fprintf(a.stdout, "%s  %s\n", paint(render.Accent, r.ID), paint(render.Strong, render.Line(r.Sentence)))
		shown := 0
		for _, f := range r.Fields {
			if f.Quoted && shown < glimpses {
				fmt.Fprintf(a.stdout, "%s%s: “%s”\n", indent, render.Excerpt(f.Name, 24), render.Excerpt(f.Value, 60))
				shown++
			}
		}
		whence := fmt.Sprintf("%s, %s, in %s", render.Line(r.Tool), humanize.Time(r.Created), render.Line(r.Caller.Workspace))
		if r.Caller.Conversation != "" {
			whence += ", for " + render.Excerpt(r.Caller.Account, 60)
		}
		fmt.Fprintf(a.stdout, "%s%s\n\n", indent, paint(render.Faint, whence))
	}
}

// printPiles ends a long list with a line for each tool of each account. The smallest come last, where the eye falls, so that a flood buries nothing.
func (a *app) printPiles(waiting []*request.Request) {
	const screenful = 20
	if len(waiting) <= screenful {
		return
	}
	type pile struct{ workspace, account, tool string }
	var piles []pile
	ids := map[pile][]string{}
	for _, r := range waiting {
		p := pile{r.Caller.Workspace, r.Caller.Account, r.Tool}
		if ids[p] = append(ids[p], r.ID); len(ids[p]) == 1 {
			piles = append(piles, p)
		}
	}
	slices.SortStableFunc(piles, func(p, q pile) int { return cmp.Compare(len(ids[q]), len(ids[p])) })
	table := newTable(a.stdout)
	fmt.Fprintln(table, "WAITING\tTOOL\tACCOUNT\tOLDEST\tWORKSPACE")
	for _, p := range piles {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", len(ids[p]), render.Line(p.tool), render.Line(p.account), ids[p][0], render.Line(p.workspace))
	}
	table.Flush()
	a.hint("`porta inbox --tool NAME` and `--account NAME` list only some")
}
