package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"porta/internal/config"
	"porta/internal/history"
	"porta/internal/render"
	"porta/internal/snapshot"
	"porta/internal/store"
)

func count(n int, noun string) string { return english.Plural(n, noun, "") }

const minutes = "2006-01-02 15:04"

func clock(t time.Time) string { return t.Local().Format(minutes) }

// Span returns a length of time, no more exact than a reader cares for.
func Span(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Size returns a number of bytes, as porta.toml would have it.
func Size(n int64) string {
	if n <= 0 {
		return "0B"
	}
	return config.Size(n).String()
}

// outcome says how a run ended, in a word or three.
func outcome(run *store.Run) string {
	switch run.Ending {
	case "":
		return "running"
	case store.Exited:
		return "exit " + strconv.Itoa(run.Exit)
	case store.HitCeiling:
		return run.Ceiling + " ceiling"
	default:
		return string(run.Ending)
	}
}

func ending(run *store.Run) string {
	switch run.Ending {
	case "":
		return "not yet; this is as of its latest step"
	case store.HitCeiling:
		return fmt.Sprintf("at the %s ceiling, exit %d", run.Ceiling, run.Exit)
	case store.Stopped:
		return fmt.Sprintf("stopped, exit %d", run.Exit)
	case store.Killed:
		return "porta was killed or could not finish; a later command did"
	case store.Broke:
		return "with an error: " + render.Line(run.Error)
	default:
		return outcome(run)
	}
}

// tally counts files by what happened to them: "2 added, 1 deleted".
func tally(files []File) string {
	counts := map[snapshot.Op]int64{}
	for _, f := range files {
		counts[f.Change]++
	}
	var parts []string
	for _, op := range []snapshot.Op{snapshot.Modified, snapshot.Added, history.Moved, snapshot.Deleted} {
		if counts[op] > 0 {
			parts = append(parts, humanize.Comma(counts[op])+" "+string(op))
		}
	}
	return strings.Join(parts, ", ")
}

func (f File) String() string {
	path := render.Line(f.Path)
	if f.Kind == snapshot.Folder.String() {
		path += "/"
	}
	if f.From != "" {
		path = render.Line(f.From) + " -> " + path
	}
	return fmt.Sprintf("%-8s %s", f.Change, path)
}

func (c Commit) String() string {
	line := fmt.Sprintf("%.10s %s", render.Line(c.ID), render.Excerpt(c.Subject, 70))
	if c.Repository != "." {
		line += " (in " + render.Line(c.Repository) + ")"
	}
	return line
}

func (w Waiting) String() string {
	if w.Question != "" {
		return fmt.Sprintf("%s The agent asks: “%s”", w.ID, render.Excerpt(w.Question, 60))
	}
	return w.ID + " " + render.Line(w.Sentence)
}

func (n Note) String() string {
	if n.Subject == "" || strings.Contains(n.Detail, n.Subject) {
		return render.Line(n.Detail)
	}
	return render.Line(strings.TrimSuffix(n.Subject+": "+n.Detail, ": "))
}
