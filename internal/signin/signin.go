// Package signin knows who is looking at the pages, and what they may do: the owner by a
// passkey, and staff through an OpenID provider. Where a request comes from grants nothing.
//
// Sessions, links and challenges are in the database, hashed, so any replica can serve any step.
package signin

import (
	"embed"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/web/ui"
)

//go:embed all:pages
var files embed.FS

var pages = ui.Pages{FS: files}

// Options are what a Service needs.
type Options struct {
	DB *store.DB
	// Config returns the configuration in force.
	Config func() *config.Config
	// Frame, if set, returns what surrounds a viewer's pages.
	Frame func(*Viewer) ui.Frame
	// Complain is told what only the operator can mend.
	Complain func(error)
	// AtTerminal says that a person reads what is said, and no log keeps it.
	AtTerminal bool
}

// Service is the sign-in of one server. It is safe for many goroutines.
type Service struct {
	Options
	guard     *httpguard.Guard
	listen    atomic.Pointer[string]
	peer      func(*http.Request) (string, error)
	strangers httpguard.Buckets
	providers sync.Map // Of *discovery.Issuer, by URL.
}

// New returns a Service, which is to be mounted and then opened.
func New(options Options) *Service {
	s := &Service{Options: options}
	s.peer = s.localUser
	return s
}

// Mount adds the routes of signing in and out.
func (s *Service) Mount(guard *httpguard.Guard) {
	const maxForm = 16 << 10
	s.guard = guard
	ui.Handle(guard, "GET /signin", 0, s.signInPage)
	ui.Handle(guard, "GET /signin/staff", 0, s.toProvider)
	ui.Handle(guard, "GET "+callbackPath, 0, s.fromProvider)
	ui.Handle(guard, "GET "+enrolPath, 0, s.enrolPage)
	ui.Handle(guard, "GET /account", 0, s.accountPage)
	ui.Handle(guard, "POST /signout", maxForm, s.signOut)
	ui.Handle(guard, "POST /signin/challenge", maxForm, forScript(s.signInChallenge))
	ui.Handle(guard, "POST /signin", maxForm, forScript(s.signIn))
	ui.Handle(guard, "POST "+enrolPath+"/challenge", maxForm, forScript(s.enrolChallenge))
	ui.Handle(guard, "POST "+enrolPath, maxForm, forScript(s.enrol))
	ui.Handle(guard, "POST /approval/challenge", maxForm, forScript(s.approvalChallenge))
}

// forScript makes a route for the pages' script, which is told a refusal as a problem in the person's language.
func forScript[Reply any](serve func(http.ResponseWriter, *http.Request) (Reply, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		var reply Reply
		err := readForm(r)
		if err == nil {
			reply, err = serve(w, r)
		}
		if refusal, ok := errors.AsType[*ui.Refusal](err); ok {
			return httpguard.Refuse(refusal.Status, "%s", refusal.Why.In(ui.Language(r)))
		} else if err != nil {
			return err
		}
		return httpguard.WriteJSON(w, http.StatusOK, reply)
	}
}

// readForm parses a form, unless the browser says that it comes from a page of another origin, even one that may call the API.
func readForm(r *http.Request) error {
	if new(http.CrossOriginProtection).Check(r) != nil {
		return ui.Refuse(http.StatusForbidden, ui.Msg("That form came from another site, so nothing was done."))
	}
	err := r.ParseForm()
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		return ui.Refuse(http.StatusBadRequest, ui.Msg("That form did not arrive whole, so nothing was done."))
	}
	return err
}

// origin returns where the pages are opened. A passkey works nowhere else.
func (s *Service) origin() url.URL { return s.Config().Serve.Pages(*s.listen.Load()) }

// link returns the whole address of a path. Anything but a path leads to the inbox, so no link leads off the site.
func (s *Service) link(path string) string {
	if !strings.HasPrefix(path, "/") {
		path = "/"
	}
	origin := s.origin()
	return origin.String() + path
}

// admitStranger bounds how fast one address can have tickets stored before it has signed in.
func (s *Service) admitStranger(r *http.Request) error {
	const burst = 60
	if s.strangers.Take(s.guard.Client(r).String(), config.Rate{Count: 2, Per: config.Span(time.Second)}, burst) > 0 {
		return ui.Refuse(http.StatusTooManyRequests, ui.Msg("Too many attempts. Wait a moment, and try again."))
	}
	return nil
}

func (s *Service) signInPage(w http.ResponseWriter, r *http.Request) error {
	origin := s.origin()
	passkeys, err := s.DB.Passkeys(r.Context(), origin.Hostname())
	if err != nil {
		return err
	}
	return pages.Write(w, r, ui.Page{Name: "signin", Data: struct {
		Origin, Next   string
		Passkey, Staff bool
	}{origin.String(), r.URL.Query().Get("next"), len(passkeys) > 0, s.Config().SignIn.Offered()}})
}

func (s *Service) accountPage(w http.ResponseWriter, r *http.Request) error {
	v, err := s.Viewer(w, r)
	if err != nil {
		return err
	}
	var passkeys []store.Passkey
	if v.IsOwner() {
		if passkeys, err = s.DB.Passkeys(r.Context(), ""); err != nil {
			return err
		}
	}
	frame := ui.Frame{Who: v.Name}
	if s.Frame != nil {
		frame = s.Frame(v)
	}
	return pages.Write(w, r, ui.Page{Name: "account", Frame: frame, Data: struct {
		*Viewer
		Roles    []ui.Message
		Expires  time.Time
		Passkeys []store.Passkey
	}{v, v.roles(), v.session.Expires, passkeys}})
}
