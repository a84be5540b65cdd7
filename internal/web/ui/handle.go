package ui

import (
	"errors"
	"net/http"
	"strings"

	"porta/internal/httpguard"
)

// contentPolicy lets a page load porta's own stylesheet and script and nothing else, and lets nobody frame it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Handle adds a page's route to a guard. An error from Refuse is shown as a page, and one from SeeOther redirects.
func Handle(guard *httpguard.Guard, pattern string, maxBody int64, serve func(http.ResponseWriter, *http.Request) error) {
	guard.Handle(pattern, maxBody, func(w http.ResponseWriter, r *http.Request) error {
		confine(w.Header())
		rememberLanguage(w, r)

		err := serve(w, r)
		if to, ok := errors.AsType[SeeOther](err); ok {
			http.Redirect(w, r, string(to), http.StatusSeeOther)
			return nil
		}
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			return refusal.write(w, r)
		}
		return err
	})
}

func confine(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin") // With none at all, a form's Origin would be null.
}

// ShowProblem sends as a page what a guard would tell a program.
func ShowProblem(w http.ResponseWriter, r *http.Request, p *httpguard.Problem) error {
	confine(w.Header())
	why := Msg("porta refused it: %s.", strings.TrimSuffix(p.Detail+"; "+p.Hint, "; "))
	switch p.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		why = Msg("There is no page at this address.")
	case http.StatusInternalServerError:
		why = Msg("Whoever runs porta can find the cause by the trace id %s.", p.TraceID)
	}
	return Refuse(p.Status, why).write(w, r)
}

// SeeOther is an error that sends the browser to another address.
type SeeOther string

func (to SeeOther) Error() string { return "see " + string(to) }

// Refusal is an error that the person is shown.
type Refusal struct {
	Status int
	Why    Message
	Frame  Frame
}

// Refuse returns a Refusal.
func Refuse(status int, why Message) *Refusal { return &Refusal{Status: status, Why: why} }

func (r *Refusal) Error() string { return r.Why.Error() }

func (r *Refusal) write(w http.ResponseWriter, to *http.Request) error {
	return own.Write(w, to, Page{Name: "refusal", Status: r.Status, Frame: r.Frame, Data: r})
}
