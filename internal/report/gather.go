package report

import (
	"context"
	"errors"
	"slices"
	"strings"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/history"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/state"
	"porta/internal/store"
)

// Sources is where reports come from.
type Sources struct {
	Door  *door.Door
	State state.Dir
}

// Full returns all that there is to tell of a run, and all that waits in its workspace.
func (s Sources) Full(ctx context.Context, run *store.Run) (*Report, error) {
	r, err := s.gather(ctx, run, true)
	if err != nil {
		return nil, err
	}
	r.Waiting, err = s.waiting(ctx, run.Workspace)
	return r, err
}

// Outline returns a report without steps or requests.
func (s Sources) Outline(ctx context.Context, run *store.Run) (*Report, error) {
	return s.gather(ctx, run, false)
}

func (s Sources) gather(ctx context.Context, run *store.Run, withSteps bool) (*Report, error) {
	r, _, err := s.fromLog(ctx, run)
	if err != nil {
		return nil, err
	}
	for undo, err := range s.Door.DB.Runs(ctx, store.RunFilter{Workspace: run.Workspace, Since: run.Started, Undoes: run.ID}) {
		if err != nil {
			return nil, err
		}
		r.UndoneBy = append(r.UndoneBy, undo.ID)
	}
	return r, s.inHistory(run.Workspace, func(h *history.History) error {
		past, err := r.addChanges(h)
		if past == nil || err != nil || !withSteps {
			return err
		}
		return r.addSteps(h, past)
	})
}

// Short returns a report without steps, and with only the requests that the run made.
func (s Sources) Short(ctx context.Context, run *store.Run) (*Report, error) {
	r, asked, err := s.fromLog(ctx, run)
	if err == nil && len(asked) > 0 {
		r.Waiting, err = s.waiting(ctx, run.Workspace)
		r.Waiting = slices.DeleteFunc(r.Waiting, func(w Waiting) bool { return !asked[w.ID] })
	}
	if err != nil || !run.Changed {
		return r, err
	}
	return r, s.inHistory(run.Workspace, func(h *history.History) error {
		_, err := r.addChanges(h)
		return err
	})
}

func (s Sources) inHistory(workspace string, use func(*history.History) error) error {
	h, err := history.Open(s.State.Workspace(workspace))
	if err != nil {
		return err
	}
	defer h.Close()
	return use(h)
}

// fromLog begins a report with what the log has of a run, and returns the requests that it names.
func (s Sources) fromLog(ctx context.Context, run *store.Run) (r *Report, asked map[string]bool, err error) {
	r, asked = &Report{Run: run, Steps: []Step{}, Findings: noFindings()}, map[string]bool{}
	for event, err := range s.Door.DB.Events(ctx, store.EventFilter{Run: r.ID}) {
		if err != nil {
			return nil, nil, err
		}
		if event.Request != "" {
			asked[event.Request] = true
		}
		note := Note{strings.TrimPrefix(event.Subject, r.Workspace+"/"), event.Detail, event.Hint, event.Rule == audit.Routine}
		switch event.Kind {
		case audit.CallRefused:
			note.Subject = event.Tool
			r.Refused = append(r.Refused, note)
		case audit.NetworkRefused:
			r.Refused = append(r.Refused, networkNote(event))
		case audit.FileHidden:
			r.Hidden = append(r.Hidden, note)
		case audit.FileSetAside:
			r.SetAside = append(r.SetAside, note)
		case audit.RunNotice:
			r.Notices = append(r.Notices, note)
		default:
		}
	}
	r.Refused = distinct(r.Refused)
	return r, asked, nil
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

// addChanges returns the run's checkpoints, or nil if they are no longer kept.
func (r *Report) addChanges(h *history.History) (*history.Run, error) {
	past, err := h.Find(r.ID)
	if errors.Is(err, history.ErrNoCheckpoints) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.Undoable = true
	files, err := h.Files(past, 0)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		r.Files = append(r.Files, NewFile(f))
		if f.Op == snapshot.Deleted || f.Old.HasContent() && f.New.Kind == snapshot.Folder {
			r.Deleted = append(r.Deleted, Loss{f.Path, r.ID})
		}
	}
	commits, err := h.Commits(past)
	for _, c := range commits {
		r.Commits = append(r.Commits, Commit(c))
	}
	if past.StepsCut {
		r.Notices = append(r.Notices, Note{Detail: "the run's later steps have no checkpoints, because the earlier ones took too much space"})
	}
	return past, err
}

func (r *Report) addSteps(h *history.History, past *history.Run) (err error) {
	for i, step := range past.Steps {
		var files []history.File
		if step.After != nil {
			if files, err = h.Files(past, i+1); err != nil {
				return err
			}
		}
		r.Steps = append(r.Steps, Step{i + 1, append([]string{}, step.Commands...), step.Ended, len(files)})
	}
	return nil
}

func (s Sources) waiting(ctx context.Context, workspace string) ([]Waiting, error) {
	waiting := []Waiting{}
	for r, err := range s.Door.Each(ctx, store.RequestFilter{Workspace: workspace, States: []request.State{request.Waiting}}) {
		if err != nil {
			return nil, err
		}
		w := Waiting{ID: r.ID, Tool: r.Tool, Sentence: r.Sentence}
		if r.Tool == config.QuestionTool && len(r.Fields) > 0 {
			w.Question = r.Fields[0].Value
		}
		waiting = append(waiting, w)
	}
	return waiting, nil
}

func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
