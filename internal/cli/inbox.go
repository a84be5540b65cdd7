package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		desk, err := a.desk(cmd.Context())
		if err != nil {
			return err
		}
		waiting, err := desk.Inbox(cmd.Context())
		if err != nil {
			return err
		}
		if !*asJSON {
			return a.showInbox(cmd.Context(), waiting, *onlyList)
		}
		all := make([]request.JSON, len(waiting))
		for i, r := range waiting {
			if all[i], err = toJSON(cmd.Context(), desk, r); err != nil {
				return err
			}
		}
		return printJSON(a.stdout, all)
	}
	return cmd
}

func (a *app) showInbox(ctx context.Context, waiting []*request.Request, onlyList bool) error {
	switch a.printInbox(waiting); {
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
		fmt.Fprintf(a.stdout, "%s%s\n\n", indent, paint(render.Faint, whence))
	}
}
