package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"porta/internal/hint"
	"porta/internal/history"
	"porta/internal/httpguard"
	"porta/internal/report"
	"porta/internal/request"
	"porta/internal/run"
	"porta/internal/web/ui"
	"porta/internal/workspace"
)

type undoPage struct {
	shownRun
	Step, Steps int
	// Before the undo, Changes is what it would take back, and Conflicts what has stopped it.
	Changes   few[change]
	Conflicts []history.Conflict
	// After it, one or both of these are set.
	Undone      *run.Undone
	Fault, Hint string
}

// Seen stands for the conflicts that the page shows.
func (p undoPage) Seen() string { return request.Digest(fmt.Appendf(nil, "%q", p.Conflicts)) }

func (s *server) planUndo(x *visit, record shownRun) (undoPage, error) {
	page := undoPage{shownRun: record}
	err := s.review(record, func(r *report.Review) (err error) {
		if page.Step, err = stepOf(x, r); err != nil {
			return err
		}
		files, err := ownersFirst(r.FilesAfter(page.Step))
		listed := fewOf(files)
		page.Steps, page.Changes.More = len(r.Steps)-page.Step, listed.More
		for _, f := range listed.Items {
			page.Changes.Items = append(page.Changes.Items, change{File: report.NewFile(f)})
		}
		return err
	})
	return page, err
}

func (s *server) offerUndo(x *visit, record shownRun) error {
	page, err := s.planUndo(x, record)
	if err != nil {
		return err
	}
	return x.show("undo", page)
}

// undo is porta undo. A choice to keep or overwrite later changes holds only for the ones that the person was shown.
func (s *server) undo(x *visit, record shownRun) error {
	page, err := s.planUndo(x, record)
	if err != nil {
		return err
	}
	o := run.UndoOptions{
		Door: s.Door, Workspace: workspace.Workspace{Root: record.Workspace, State: s.State}, By: x.viewer.By(), Stderr: io.Discard,
		Scope: history.Scope{Run: record.ID, Step: page.Step}, Command: []string{"porta", "undo", record.ID},
	}
	if page.Step > 0 {
		o.Command = append(o.Command, "--step", strconv.Itoa(page.Step))
	}
	choice := x.r.PostFormValue("conflicts")
	err = page.attempt(x, o)
	if onConflict, chosen := map[string]history.OnConflict{"keep": history.Keep, "force": history.Overwrite}[choice]; chosen &&
		page.Conflicts != nil && page.Seen() == x.r.PostFormValue("seen") {
		o.OnConflict, o.Command = onConflict, append(o.Command, "--"+choice)
		err = page.attempt(x, o)
	}
	switch {
	case errors.Is(err, workspace.ErrBusy):
		return ui.Refuse(http.StatusConflict, ui.Msg("A run is going on in this workspace, so nothing was undone. Wait for it, or end it with porta stop."))
	case err == nil && page.Undone.ID != "" && len(page.Undone.Left) == 0:
		return ui.SeeOther("/runs/" + page.Undone.ID)
	case err == nil:
		return x.show("undo", page)
	case page.Conflicts == nil:
		page.Fault, page.Hint = err.Error(), hint.Of(err)
	}
	return x.write(ui.Page{Name: "undo", Status: http.StatusConflict, Data: page})
}

func (p *undoPage) attempt(x *visit, o run.UndoOptions) (err error) {
	p.Conflicts = nil
	p.Undone, err = run.Undo(httpguard.Lasting(x.ctx), o) // A phone that loses its signal must not cut it short.
	if refusal, ok := errors.AsType[*history.ConflictError](err); ok {
		p.Conflicts = refusal.Conflicts
	}
	return err
}
