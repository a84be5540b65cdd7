// Package web is the pages that porta serve shows to people: the inbox, the runs and the desk.
package web

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/httpguard"
	"porta/internal/logindex"
	"porta/internal/request"
	"porta/internal/signin"
	"porta/internal/state"
	"porta/internal/web/ui"
)

//go:embed all:pages
var files embed.FS

var pages = ui.Pages{FS: files}

// maxForm bounds what a form may send.
const maxForm = 1 << 20

// Options say what the pages show, and to whom.
type Options struct {
	Door   *door.Door
	State  state.Dir
	SignIn *signin.Service
	// Config returns the served workspace's configuration, as it is in force.
	Config func() *config.Config
	// Hold returns the context in which a request is checked and executed, and what ends that.
	Hold func(context.Context, *request.Request) (held context.Context, release func(), err error)
	// Complain is told what only the operator can mend.
	Complain func(error)
}

type server struct {
	Options
	log      *logindex.Index
	evidence evidence
}

// A route is a page, or what a form is sent to. Only someone who has signed in reaches it.
type route struct {
	pattern string // As for http.ServeMux.
	serve   func(*visit) error
}

func (s *server) routes() []route {
	return slices.Concat(
		s.inboxRoutes(),
		s.requestRoutes(),
		s.runRoutes(),
		s.deskRoutes(),
	)
}

// Mount adds the pages to a guard.
func Mount(guard *httpguard.Guard, options Options) {
	s := &server{Options: options, log: logindex.New(options.Door.DB)}
	s.evidence = evidence{layOut: s.Door.LayOut, kept: map[evidenceKey]recording{}}
	ui.Mount(guard)
	guard.ShowProblems(ui.ShowProblem)
	for _, rt := range s.routes() {
		ui.Handle(guard, rt.pattern, maxForm, func(w http.ResponseWriter, r *http.Request) error {
			viewer, err := s.SignIn.Viewer(w, r)
			if err != nil {
				return err
			}
			x := &visit{w: w, r: r, ctx: r.Context(), viewer: viewer}
			err = rt.serve(x)
			if refusal, ok := errors.AsType[*ui.Refusal](err); ok {
				refusal.Frame = frame(viewer, r.URL.Path)
			}
			return err
		})
	}
}

// A visit is one HTTP request of someone who has signed in.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	viewer *signin.Viewer
}

// show sends the page pages/NAME.html.
func (x *visit) show(name string, data any) error { return x.write(ui.Page{Name: name, Data: data}) }

func (x *visit) write(page ui.Page) error {
	page.Frame = frame(x.viewer, x.r.URL.Path)
	return pages.Write(x.w, x.r, page)
}

// Frame returns what surrounds a page that is in none of the sections.
func Frame(viewer *signin.Viewer) ui.Frame { return frame(viewer, "/") }

func frame(viewer *signin.Viewer, path string) ui.Frame {
	frame := ui.Frame{Who: viewer.Name}
	section, _, _ := strings.Cut(path[1:], "/")
	tab := func(label ui.Message, name string, others ...string) {
		frame.Tabs = append(frame.Tabs, ui.Tab{Label: label, Path: "/" + name, Icon: name, Current: section == name || slices.Contains(others, section)})
	}
	tab(ui.Msg("Inbox"), "inbox", "requests")
	if viewer.IsOwner() {
		tab(ui.Msg("Runs"), "runs")
	}
	if hasDesk(viewer) {
		tab(ui.Msg("Desk"), "desk")
	}
	if viewer.MayWatch() {
		tab(ui.Msg("Log"), "log")
	}
	return frame
}
