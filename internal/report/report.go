// Package report tells the owner what runs did. Every word that a run could have
// chosen is made safe for a terminal on its way out.
package report

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/history"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/store"
)

// A Report is the account of one run.
type Report struct {
	*store.Run
	// Undoable says that its checkpoints are still kept. Without them its steps, files and commits are unknown.
	Undoable bool   `json:"undoable"`
	Steps    []Step `json:"steps"`
	Findings
}

// Findings is what a report tells of one run or of several.
type Findings struct {
	Files []File `json:"files"`
	// Deleted is the files that were there before a run and that it did not leave anywhere.
	Deleted  []Loss    `json:"deleted"`
	Commits  []Commit  `json:"commits"`
	Waiting  []Waiting `json:"waiting"`
	Refused  []Note    `json:"refused"`
	Hidden   []Note    `json:"hidden"`
	SetAside []Note    `json:"set_aside"`
	Notices  []Note    `json:"notices"`
}

func noFindings() Findings {
	return Findings{[]File{}, []Loss{}, []Commit{}, []Waiting{}, []Note{}, []Note{}, []Note{}, []Note{}}
}

// A Step is one reply of the model, or a stretch of time, and the number of files that changed in it.
type Step struct {
	Number   int       `json:"step"`
	Commands []string  `json:"commands"`
	Ended    time.Time `json:"ended"`
	Files    int       `json:"files"`
}

// A File is a change to a path, which is relative to the workspace.
type File struct {
	Change snapshot.Op `json:"change"`
	Path   string      `json:"path"`
	From   string      `json:"from,omitempty"`
	Kind   string      `json:"kind"`
}

func newFile(f history.File) File {
	kind := f.New.Kind
	if !f.New.Exists() {
		kind = f.Old.Kind
	}
	return File{f.Op, f.Path, f.From, kind.String()}
}

// A Loss is a file of the owner's that a run deleted.
type Loss struct {
	Path string `json:"path"`
	Run  string `json:"run"`
}

// A Commit is one that a run made.
type Commit struct {
	Repository string `json:"repository"`
	ID         string `json:"id"`
	Subject    string `json:"subject"`
}

// Waiting is a request at the door.
type Waiting struct {
	ID       string `json:"id"`
	Tool     string `json:"tool"`
	Sentence string `json:"sentence"`
}

// A Note is something from the log.
type Note struct {
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Hint    string `json:"hint,omitempty"`

	routine bool
}

// Sources is where reports on one workspace come from.
type Sources struct {
	Door    *door.Door
	History *history.History
}

// Full returns all that there is to tell of a run, and all that waits in its workspace.
func (s Sources) Full(ctx context.Context, run *store.Run) (*Report, error) {
	r, past, _, err := s.gather(ctx, run)
	if err != nil {
		return nil, err
	}
	if r.Waiting, err = s.waiting(ctx, run.Workspace); err != nil || past == nil {
		return r, err
	}
	for i, step := range past.Steps {
		var files []history.File
		if step.After != nil {
			if files, err = s.files(past, i+1); err != nil {
				return nil, err
			}
		}
		r.Steps = append(r.Steps, Step{i + 1, append([]string{}, step.Commands...), step.Ended, len(files)})
	}
	return r, nil
}

// Short returns a report without steps, and with only the requests that the run made.
func (s Sources) Short(ctx context.Context, run *store.Run) (*Report, error) {
	r, _, asked, err := s.gather(ctx, run)
	if err != nil || len(asked) == 0 {
		return r, err
	}
	r.Waiting, err = s.waiting(ctx, run.Workspace)
	r.Waiting = slices.DeleteFunc(r.Waiting, func(w Waiting) bool { return !asked[w.ID] })
	return r, err
}

func (s Sources) gather(ctx context.Context, run *store.Run) (r *Report, past *history.Run, asked map[string]bool, err error) {
	r = &Report{Run: run, Steps: []Step{}, Findings: noFindings()}
	if asked, err = s.readLog(ctx, r); err != nil {
		return nil, nil, nil, err
	}
	if past, err = s.History.Find(run.ID); errors.Is(err, history.ErrNoCheckpoints) {
		return r, nil, asked, nil
	}
	if err == nil {
		err = s.readCheckpoints(r, past)
	}
	return r, past, asked, err
}

func (s Sources) readLog(ctx context.Context, r *Report) (asked map[string]bool, err error) {
	asked = map[string]bool{}
	for event, err := range s.Door.DB.Events(ctx, store.EventFilter{Run: r.ID}) {
		if err != nil {
			return nil, err
		}
		if event.Request != "" {
			asked[event.Request] = true
		}
		note := Note{event.Subject, event.Detail, event.Hint, event.Rule == audit.Routine}
		switch event.Kind {
		case audit.CallRefused:
			note.Subject = event.Tool
			r.Refused = append(r.Refused, note)
		case audit.NetworkRefused:
			r.Refused = append(r.Refused, networkNote(event))
		case audit.FileHidden:
			note.Subject = strings.TrimPrefix(note.Subject, r.Workspace+"/")
			r.Hidden = append(r.Hidden, note)
		case audit.FileSetAside:
			r.SetAside = append(r.SetAside, note)
		case audit.RunNotice:
			r.Notices = append(r.Notices, note)
		default:
		}
	}
	r.Refused = distinct(r.Refused)
	return asked, nil
}

// networkNote tells of an unlisted host once, however much was asked of it.
func networkNote(event audit.Event) Note {
	note := Note{Subject: event.Subject, Detail: event.Detail}
	switch {
	case event.Rule == "unlisted":
		note.Detail = event.Subject + " is not listed"
		note.Hint = "`porta allow " + event.Subject + "` adds it to porta.toml: " + event.Hint
	case event.Hint != "":
		note.Hint = "this in porta.toml would allow it: " + event.Hint
	}
	return note
}

func (s Sources) readCheckpoints(r *Report, past *history.Run) error {
	r.Undoable = true
	files, err := s.files(past, 0)
	if err != nil {
		return err
	}
	for _, f := range files {
		if r.Files = append(r.Files, newFile(f)); f.Op == snapshot.Deleted || f.Old.HasContent() && f.New.Kind == snapshot.Folder {
			r.Deleted = append(r.Deleted, Loss{f.Path, r.ID})
		}
	}
	commits, err := s.History.Commits(past)
	for _, c := range commits {
		r.Commits = append(r.Commits, Commit(c))
	}
	if past.StepsCut {
		r.Notices = append(r.Notices, Note{Detail: "its later steps have no checkpoints, because the earlier ones took too much space"})
	}
	return err
}

func (s Sources) files(past *history.Run, step int) ([]history.File, error) {
	from, to, err := past.Span(step)
	if err != nil {
		return nil, err
	}
	return s.History.Files(past, from, to)
}

func (s Sources) waiting(ctx context.Context, workspace string) ([]Waiting, error) {
	requests, err := s.Door.List(ctx, store.RequestFilter{Workspace: workspace, States: []request.State{request.Waiting}})
	waiting := []Waiting{}
	for _, r := range requests {
		waiting = append(waiting, Waiting{r.ID, r.Tool, r.Sentence})
	}
	return waiting, err
}

// A Night is the account of a workspace's runs since some time, oldest first.
type Night struct {
	Workspace string       `json:"workspace"`
	Since     time.Time    `json:"since"`
	Runs      []*store.Run `json:"runs"`
	Findings
}

// Night reports on every run of a workspace that started at or after since.
func (s Sources) Night(ctx context.Context, workspace string, since time.Time) (*Night, error) {
	runs, err := store.Collect(s.Door.DB.Runs(ctx, store.RunFilter{Workspace: workspace, Since: since}))
	if err != nil {
		return nil, err
	}
	n := &Night{Workspace: workspace, Since: since, Runs: []*store.Run{}, Findings: noFindings()}
	changes := netChanges{at: map[string]int{}}
	for _, run := range slices.Backward(runs) {
		if n.Runs = append(n.Runs, run); run.Undoes != "" {
			continue
		}
		r, _, _, err := s.gather(ctx, run)
		if err != nil {
			return nil, err
		}
		for _, loss := range r.Deleted {
			if path, owners := changes.origin(loss.Path); owners {
				n.Deleted = append(n.Deleted, Loss{path, loss.Run})
			}
		}
		changes.add(r.Files)
		n.Commits, n.SetAside = append(n.Commits, r.Commits...), append(n.SetAside, r.SetAside...)
		n.Refused, n.Hidden, n.Notices = append(n.Refused, r.Refused...), append(n.Hidden, r.Hidden...), append(n.Notices, r.Notices...)
	}
	n.Files = append(n.Files, changes.list()...)
	n.Refused, n.Hidden, n.Notices = distinct(n.Refused), distinct(n.Hidden), distinct(n.Notices)
	n.Waiting, err = s.waiting(ctx, workspace)
	return n, err
}

func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
