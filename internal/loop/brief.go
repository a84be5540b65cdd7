package loop

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/durable"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/workspace"
)

// A Briefing is the [Briefer] of a workspace: the owner's prompt, then what
// has become of the workspace's requests since a cycle last heard of them.
type Briefing struct {
	Workspace workspace.Workspace
	Config    *config.Config
	Door      *door.Door
	Prompt    string // an absolute path, or "" for DefaultPrompt if there is one
	Say       func(format string, args ...any)

	next *bookmark // where Heard moves to; nil if there was no news
}

// A bookmark says how far the news has been told, in this loop or an earlier one.
type bookmark struct {
	Since time.Time `json:"since"`
	Told  []string  `json:"told"` // the requests that ended after Since
}

// overlap is how long a request's end may take to reach the database.
const overlap = time.Minute

func (b *Briefing) bookmarkPath() string { return filepath.Join(b.Workspace.Dir(), "told.json") }

// Brief implements [Briefer].
func (b *Briefing) Brief(ctx context.Context) (string, error) {
	prompt, err := b.prompt(ctx)
	if err != nil {
		return "", err
	}
	news, err := b.news(ctx)
	if prompt == "" || news == "" {
		return prompt + news, err
	}
	return strings.TrimRight(prompt, "\n") + "\n\n" + news, err
}

// Heard implements [Briefer].
func (b *Briefing) Heard() error {
	if b.next == nil {
		return nil
	}
	return durable.WriteJSON(b.bookmarkPath(), b.next)
}

func (b *Briefing) news(ctx context.Context) (string, error) {
	b.next = nil
	mark, found, err := durable.ReadJSON[bookmark](b.bookmarkPath())
	if err != nil {
		return "", err
	}
	now := time.Now()
	if !found {
		mark.Since = now.Add(-door.KeepContent)
	}
	next := bookmark{Since: now.Add(-overlap)}
	var news strings.Builder
	for r, err := range b.Door.Each(ctx, store.RequestFilter{Workspace: b.Workspace.Root, EndedSince: mark.Since}) {
		if err != nil {
			return "", err
		}
		if !r.Ended.Before(next.Since) {
			next.Told = append(next.Told, r.ID)
		}
		if !slices.Contains(mark.Told, r.ID) {
			news.WriteString(tell(r))
		}
	}
	if news.Len() == 0 {
		return "", nil
	}
	b.next = &next
	return "## From porta: requests that have ended since the last cycle\n\n" + news.String() +
		"\n`porta show ID` gives a request whole, with its result.\n", nil
}

// tell words one request's end. The owner's words are given whole. A tool's
// output is anyone's text, so it stays out of the prompt.
func tell(r *request.Request) string {
	what := []string{render.Line(r.Sentence)}
	for _, field := range r.Fields[:min(len(r.Fields), 3)] {
		if field.Value != "" {
			what = append(what, fmt.Sprintf(`[%s: "%s"]`, render.Line(field.Name), render.Excerpt(field.Value, 200)))
		}
	}
	var fate string
	switch {
	case r.State == request.Done && r.Tool == config.QuestionTool:
		fate = "The owner answered: " + string(r.Result)
	case r.State == request.Done:
		fate = "It was carried out; do not ask for it again."
	case r.State == request.Denied:
		fate = "The owner said no. Reason: " + cmp.Or(r.Reason, "none given")
	case r.State == request.Expired:
		fate = "It ran out of time, and nothing was done. That is not a no."
	case r.State == request.Unknown:
		fate = "It was started and may or may not have happened. Do not ask for it again without the owner's word."
	case r.State == request.Cancelled:
		fate = "Nothing was done: " + render.Excerpt(r.Reason, 200)
	default:
		fate = "It was tried and did not work."
	}
	return fmt.Sprintf("- %s, %s: %s\n  %s\n", r.ID, r.State, strings.Join(what, " "), strings.ReplaceAll(render.Text(fate), "\n", "\n  "))
}
