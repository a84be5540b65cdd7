package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"porta/internal/render"
	"porta/internal/store"
)

// WriteShort tells what a run that has just ended leaves its owner to know, as messages.
func (r *Report) WriteShort(w io.Writer) error {
	var out strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&out, "porta: "+format+"\n", args...) }
	tell := func(lead string, limit int, notes []Note) {
		var hints []string
		for _, note := range notes[:min(len(notes), limit)] {
			if say("%s%s", lead, note); note.Hint != "" {
				hints = append(hints, render.Line(note.Hint))
			}
		}
		if len(notes) > limit {
			say("%s%d more, which `porta report --all` lists", lead, len(notes)-limit)
		}
		for _, hint := range distinct(hints) {
			fmt.Fprintf(&out, "hint: %s\n", hint)
		}
	}

	tell("", 5, slices.DeleteFunc(slices.Clone(r.Notices), func(n Note) bool { return n.routine }))
	tell("refused: ", 10, r.Refused)
	tell("set aside: ", 5, r.SetAside)
	var waiting []Note
	for _, request := range r.Waiting {
		next := "`porta approve ID` shows a request whole, and asks you"
		if request.Question != "" {
			next = "`porta answer ID TEXT` answers a question"
		}
		waiting = append(waiting, Note{Detail: request.String(), Hint: next})
	}
	tell("waiting: ", 5, waiting)

	var changes []string
	if len(r.Files) > 0 {
		changes = append(changes, fmt.Sprintf("changed %s (%s)", count(len(r.Files), "file"), tally(r.Files)))
	}
	if len(r.Commits) > 0 {
		changes = append(changes, "made "+count(len(r.Commits), "commit"))
	}
	if len(changes) == 0 && r.Changed {
		changes = append(changes, "changed only git's own files")
	}
	cost := Span(r.Used.Time)
	if r.Used.Tokens > 0 {
		cost += ", " + count(int(r.Used.Tokens), "token")
	}
	if len(changes) > 0 || r.Ending != store.Broke { // What a broken run changed may not be known yet.
		say("run %s (%s, %s) %s", r.ID, outcome(r.Run), cost, cmp.Or(strings.Join(changes, " and "), "changed nothing"))
	}
	if len(changes) > 0 {
		if names := wrap(lostNames(r.Deleted, 8)); len(names) > 1 {
			say("it deleted %s of yours: %s …", count(len(r.Deleted), "file"), names[0])
		} else if len(names) == 1 {
			say("it deleted %s of yours: %s", count(len(r.Deleted), "file"), names[0])
		}
		out.WriteString("hint: `porta report` tells more, `porta diff` shows the changes, `porta undo` takes them back\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}
