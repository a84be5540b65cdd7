package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"porta/internal/render"
	"porta/internal/request"
)

func (a *app) inboxCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inbox", Short: "List the requests that wait, oldest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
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
			a.printInbox(waiting)
			return nil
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

func (a *app) printInbox(waiting []*request.Request) {
	if len(waiting) == 0 {
		a.say("nothing is waiting")
		return
	}
	const indent, glimpses = "            ", 3
	for _, r := range waiting {
		fmt.Fprintf(a.stdout, "%s  %s\n", r.ID, render.Line(r.Sentence))
		shown := 0
		for _, f := range r.Fields {
			if f.Quoted && shown < glimpses {
				fmt.Fprintf(a.stdout, "%s%s: “%s”\n", indent, render.Excerpt(f.Name, 24), render.Excerpt(f.Value, 60))
				shown++
			}
		}
		fmt.Fprintf(a.stdout, "%s%s, %s, in %s\n\n", indent, render.Line(r.Tool), humanize.Time(r.Created), render.Line(r.Caller.Workspace))
	}
	if !a.inside {
		a.hint("`porta approve ID` shows one whole, and asks you; `porta deny ID` refuses it; `porta answer ID TEXT` answers a question")
	}
}
