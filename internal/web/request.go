package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"porta/internal/audit"
	"porta/internal/httpguard"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/web/ui"
)

func (s *server) requestRoutes() []route {
	return []route{
		{"GET /requests/{id}", s.on(s.request)},
		{"GET /requests/{id}/file", s.on(s.file)},
		{"POST /requests/{id}/approve", s.answering(s.approve)},
		{"POST /requests/{id}/deny", s.answering(s.deny)},
		{"POST /requests/{id}/answer", s.answering(s.answer)},
		{"POST /requests/{id}/settle", s.answering(s.settle)},
	}
}

// on serves a route whose path names a request.
func (s *server) on(serve func(*visit, *request.Request) error) func(*visit) error {
	return func(x *visit) error {
		r, err := s.visible(x, x.r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(x, r)
	}
}

type requestPage struct {
	summary
	*sheet
	Output     ui.Excerpt
	Unfamiliar []string
	// Deciders are the lines of the log that name who answered.
	Deciders []audit.Event
	// Following is the oldest of those that wait, once this one does not.
	Following *summary

	// Incomplete says why not all of it could be shown, Barred why the viewer may not answer, and Setback why their answer did nothing.
	Incomplete, Barred, Setback *ui.Message
	// Typed is what they had written, if it must be mended.
	Typed          string
	Signs, IsOwner bool
}

func (s *server) request(x *visit, r *request.Request) error {
	switch {
	case !x.r.URL.Query().Has("seen"):
		return s.showRequest(x, r, nil)
	case x.hasSeen(string(r.State)):
		return nil
	default:
		return x.write(ui.Page{Name: "request", Part: "watch", Data: summary{Request: r}})
	}
}

// showRequest sends a request's page, with the reason why an answer did nothing if there is one.
func (s *server) showRequest(x *visit, r *request.Request, setback *ui.Refusal) (err error) {
	p := requestPage{summary: summary{Request: r}, sheet: newSheet(r, ui.NewPager(x.r)), Signs: x.viewer.Signs(), IsOwner: x.viewer.IsOwner()}
	p.Pager.Path = p.Path()
	page := ui.Page{Name: "request", Data: &p}
	if setback != nil {
		p.Setback, p.Typed, page.Status = &setback.Why, x.typed(), setback.Status
	}
	if refusal, barred := errors.AsType[*ui.Refusal](x.viewer.MayAnswer(r)); barred {
		p.Barred = &refusal.Why
	}
	if len(r.Result) > 0 {
		p.Output, _ = p.Pager.Text(bytes.NewReader(r.Result)) // Reading from memory cannot fail.
	}
	if err := s.evidence.show(x.ctx, r, p.sheet); err != nil {
		p.Incomplete = new(s.explain(x, r, err))
	}
	if p.Pager.Page > p.Pager.Pages() {
		return ui.SeeOther(p.Path())
	}
	if r.State == request.Waiting {
		p.Unfamiliar, err = s.Door.Unfamiliar(x.ctx, r)
	} else {
		err = errors.Join(s.findDeciders(x, &p), s.findFollowing(x, &p))
	}
	if err != nil {
		return err
	}
	return x.write(page)
}

func (s *server) findDeciders(x *visit, p *requestPage) error {
	events, err := store.Collect(s.Door.DB.Events(x.ctx, store.EventFilter{Request: p.ID}))
	p.Deciders = slices.DeleteFunc(events, func(e audit.Event) bool { return e.By == "" })
	return err
}

func (s *server) findFollowing(x *visit, p *requestPage) error {
	const few = 10
	for r, err := range s.Door.DB.Waiting(x.ctx, x.inbox(), store.Position{}, few) {
		if err != nil {
			return err
		}
		if x.viewer.MayAnswer(r) == nil {
			p.Following = &summary{Request: r}
			break
		}
	}
	return nil
}

// explain returns what the viewer is told of a fault. Its words can name the machine's paths and servers, which are the owner's business.
func (s *server) explain(x *visit, r *request.Request, fault error) ui.Message {
	if x.viewer.IsOwner() {
		return ui.Msg("The cause: %s.", fault)
	}
	trace := httpguard.TraceID(x.w)
	if x.ctx.Err() == nil {
		s.Complain(fmt.Errorf("trace %s: request %s: %w", trace, r.ID, fault))
	}
	return ui.Msg("Whoever runs porta can find the cause by the trace id %s.", trace)
}

// Alerts counts what must not be missed.
func (p *requestPage) Alerts() int { return len(p.Alarms) + min(len(p.Unfamiliar), 1) }

// Where returns what the sentence leaves unsaid of where it goes.
func (p *requestPage) Where() string {
	if strings.Contains(p.Sentence, p.Destination) && !p.IsMail() {
		return p.ref()
	}
	return cmp.Or(some(p.Recipients(), ", ", 400), p.Destination)
}

// ReasonLines returns why it ended, which may be a tool's many lines.
func (p *requestPage) ReasonLines() []string { return strings.Split(p.Reason, "\n") }

// NewPlaces names the destinations that were never approved before.
func (p *requestPage) NewPlaces() string { return some(p.Unfamiliar, ", ", 400) }

// file sends one of a request's files to be saved, never to be shown.
func (s *server) file(x *visit, r *request.Request) error {
	name := x.r.URL.Query().Get("name")
	if !slices.ContainsFunc(r.Files, func(f request.File) bool { return f.Name == name }) {
		return ui.Refuse(http.StatusNotFound, ui.Msg("The request has no such file."))
	}
	if err := s.Door.DB.LoadFiles(x.ctx, r); err != nil {
		return err
	}
	x.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name) + ".bin"}))
	httpguard.Write(x.w, http.StatusOK, "application/octet-stream", r.File(name))
	return nil
}
