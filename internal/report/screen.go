package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"porta/internal/config"
	"porta/internal/render"
	"porta/internal/sandbox"
	"porta/internal/snapshot"
	"porta/internal/store"
)

const (
	labelWidth = 11
	textWidth  = 88
)

// A screen is labelled lists, each cut to its share unless all is set.
type screen struct {
	strings.Builder
	all bool
}

func (s *screen) limit(n int) int {
	if s.all {
		return math.MaxInt32
	}
	return n
}

// list shows up to limit lines under a label, and nothing if there are none.
func (s *screen) list(label string, limit int, lines ...string) {
	if limit = s.limit(limit); len(lines) > limit {
		lines = append(lines[:limit-1:limit-1], fmt.Sprintf("and %s more (--all shows them)", humanize.Comma(int64(len(lines)-limit+1))))
	}
	for _, line := range lines {
		fmt.Fprintf(s, "%-*s%s\n", labelWidth, label, line)
		label = ""
	}
}

// latest is list for things of which the last matter most.
func (s *screen) latest(label string, limit int, lines []string) {
	if cut := len(lines) - s.limit(limit) + 1; cut > 1 {
		lines = slices.Insert(lines[cut:], 0, fmt.Sprintf("%s earlier (--all shows them)", humanize.Comma(int64(cut))))
	}
	s.list(label, len(lines), lines...)
}

func each[T fmt.Stringer](items []T) (lines []string) {
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

// wrap packs names into lines.
func wrap(names []string) (lines []string) {
	for _, name := range names {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(name) < textWidth {
			lines[last] += "  " + name
		} else {
			lines = append(lines, name)
		}
	}
	return lines
}

// Write shows the report on one screen or, with all, whole.
func (r *Report) Write(w io.Writer, all bool) error {
	s := &screen{all: all}
	s.list("run", 1, fmt.Sprintf("%s, %s, in %s", r.ID, clock(r.Started), render.Line(r.Workspace)))
	s.list("command", 1, render.Excerpt(render.Command(r.Command), s.limit(textWidth)))
	s.list("ended", 1, ending(r.Run))
	if len(r.UndoneBy) > 0 {
		s.list("undone", 1, "in whole or in part, by "+strings.Join(r.UndoneBy, ", "))
	}
	if r.Undoes == "" {
		s.list("used", 2, usage(r.Run)...)
	}
	var steps []string
	for _, step := range r.Steps {
		commands := cmp.Or(render.Excerpt(strings.Join(step.Commands, "; "), s.limit(textWidth-28)), "(no command seen)")
		line := fmt.Sprintf("%-3d %s  %s", step.Number, step.Ended.Local().Format(time.TimeOnly), commands)
		if step.Files > 0 {
			line += "  [" + count(step.Files, "file") + "]"
		}
		steps = append(steps, line)
	}
	s.latest("steps", 10, steps)
	switch {
	case !r.Undoable:
		s.list("files", 1, "unknown: its checkpoints are no longer kept")
	case len(r.Files) == 0 && r.Changed:
		s.list("files", 1, "only git's own changed")
	case len(r.Files) == 0:
		s.list("files", 1, "none changed")
	}
	s.findings(r.Findings, "porta undo "+r.ID+" -- PATH")
	_, err := io.WriteString(w, s.String())
	return err
}

func usage(run *store.Run) []string {
	used, most, modes := run.Used, run.Ceilings, run.Modes
	against := func(name, amount string, ceiling fmt.Stringer, mode sandbox.Mode) string {
		switch {
		case ceiling.String() == config.Count(0).String():
			return fmt.Sprintf("%s %s (no ceiling)", name, amount)
		case mode == "":
			return fmt.Sprintf("%s %s of %s", name, amount, ceiling)
		}
		return fmt.Sprintf("%s %s of %s (%s)", name, amount, ceiling, mode)
	}
	return []string{
		against("time", Span(used.Time), config.Duration(most.Time), modes.Time) + ", " +
			against("tokens", humanize.Comma(used.Tokens), config.Count(most.Tokens), "") + ", " +
			against("memory", Size(used.Memory), config.Size(most.Memory), modes.Memory),
		against("processes", humanize.Comma(int64(used.Processes)), config.Count(most.Processes), modes.Processes) + ", " +
			against("disk", Size(used.Disk), config.Size(most.Disk), modes.Disk),
	}
}

func (s *screen) findings(f Findings, undo string) {
	if len(f.Files) > 0 {
		s.list("files", 1, tally(f.Files))
		s.list("", 7, each(mostTelling(f.Files))...)
	}
	if len(f.Deleted) > 0 {
		s.list("deleted", 1, fmt.Sprintf("%s of yours, not created by the run; `%s` restores:", count(len(f.Deleted), "file"), undo))
		s.list("", 10, wrap(lostNames(f.Deleted, s.limit(60)))...)
	}
	s.latest("commits", 5, each(f.Commits))
	s.list("waiting", 8, each(f.Waiting)...)
	s.list("refused", 6, withHints(f.Refused)...)
	s.list("set aside", 5, each(f.SetAside)...)
	var hidden []string
	for _, note := range f.Hidden {
		hidden = append(hidden, render.Line(note.Subject))
	}
	s.list("hidden", 2, wrap(hidden)...)
	s.list("notice", 4, withHints(f.Notices)...)
}

// mostTelling puts what happened to the owner's files before what was added. Deletions have a list of their own.
func mostTelling(files []File) []File {
	var changed, added []File
	for _, f := range files {
		if f.Change == snapshot.Added {
			added = append(added, f)
		} else if f.Change != snapshot.Deleted {
			changed = append(changed, f)
		}
	}
	return append(changed, added...)
}

// lostNames names each loss. Past limit, the folders that lost most stand for their files.
func lostNames(losses []Loss, limit int) (names []string) {
	folderOf := func(l Loss) string {
		folder, _, _ := strings.Cut(strings.TrimLeft(l.Path, "./"), "/")
		return l.Path[:len(l.Path)-len(strings.TrimLeft(l.Path, "./"))] + folder
	}
	lost := map[string]int{}
	for _, loss := range losses {
		lost[folderOf(loss)]++
	}
	folders := slices.SortedFunc(maps.Keys(lost), func(a, b string) int { return cmp.Or(lost[b]-lost[a], strings.Compare(a, b)) })
	summed, remaining := map[string]bool{}, len(losses)
	for _, folder := range folders {
		if remaining > limit && lost[folder] > 1 {
			names = append(names, fmt.Sprintf("%s/ (%s)", render.Line(folder), count(lost[folder], "file")))
			summed[folder], remaining = true, remaining-lost[folder]+1
		}
	}
	for _, loss := range losses {
		if !summed[folderOf(loss)] {
			names = append(names, render.Line(loss.Path))
		}
	}
	return names
}

func withHints(notes []Note) (lines []string) {
	for _, note := range notes {
		line := note.String()
		if note.Hint != "" {
			line += "; " + render.Line(note.Hint)
		}
		lines = append(lines, line)
	}
	return lines
}

// Write shows the night on one screen or, with all, whole.
func (n *Night) Write(w io.Writer, all bool) error {
	s := &screen{all: all}
	s.list("since", 1, fmt.Sprintf("%s, %s in %s", clock(n.Since), count(len(n.Runs), "run"), render.Line(n.Workspace)))
	if len(n.Runs) > 0 {
		var total store.Amounts
		endings := map[string]int{}
		var order []string
		for _, run := range n.Runs {
			total.Time, total.Tokens = total.Time+run.Used.Time, total.Tokens+run.Used.Tokens
			total.Memory = max(total.Memory, run.Used.Memory)
			order = append(order, outcome(run))
			endings[outcome(run)]++
		}
		order = distinct(order)
		for i, ending := range order {
			order[i] = fmt.Sprintf("%s: %s", ending, count(endings[ending], "run"))
		}
		s.list("ended", 1, strings.Join(order, ", "))
		s.list("used", 1, fmt.Sprintf("time %s, tokens %s, memory at most %s", Span(total.Time), humanize.Comma(total.Tokens), Size(total.Memory)))
		s.latest("runs", 8, runLines(n.Runs, false)[1:])
	}
	undo := "porta undo RUN -- PATH"
	var culprits []string
	for _, loss := range n.Deleted {
		culprits = append(culprits, loss.Run)
	}
	if culprits = distinct(culprits); len(culprits) <= 3 {
		undo = "porta undo " + strings.Join(culprits, "|") + " -- PATH"
	}
	s.findings(n.Findings, undo)
	_, err := io.WriteString(w, s.String())
	return err
}

// runLines returns a heading and a line for each run, in columns.
func runLines(runs []*store.Run, withWorkspace bool) []string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "RUN\tSTARTED\tTOOK\tENDED\tFILES\tCOMMAND")
	if withWorkspace {
		fmt.Fprint(table, "\tWORKSPACE")
	}
	for _, run := range runs {
		files := "same"
		if run.Changed {
			files = "changed"
		} else if run.Ending == "" {
			files = "-"
		}
		fmt.Fprintf(table, "\n%s\t%s\t%s\t%s\t%s\t%s", run.ID, clock(run.Started), Span(run.Used.Time), outcome(run), files,
			render.Excerpt(render.Command(run.Command), 40))
		if withWorkspace {
			fmt.Fprint(table, "\t", render.Line(run.Workspace))
		}
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return strings.Split(out.String(), "\n")
}

// WriteRuns shows a table of runs.
func WriteRuns(w io.Writer, runs []*store.Run, withWorkspace bool) error {
	_, err := fmt.Fprintln(w, strings.Join(runLines(runs, withWorkspace), "\n"))
	return err
}
