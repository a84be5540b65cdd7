package oauth

import (
	"embed"
	"net/http"
	"strings"

	"porta/internal/render"
	"porta/internal/web/ui"
)

//go:embed pages
var files embed.FS

var pages = ui.Pages{FS: files}

// allowLeaving lifts the two rules of porta's pages that a sign-in cannot live with: its form leads on
// to the client, by any number of redirects, and a client that opened it in a window must hear back.
func allowLeaving(header http.Header) {
	header.Set("Content-Security-Policy", strings.Replace(header.Get("Content-Security-Policy"), "form-action 'self'; ", "", 1))
	header.Del("Cross-Origin-Opener-Policy")
}

func (a authorization) showConsent(w http.ResponseWriter, r *http.Request, wrongCode bool) error {
	page := ui.Page{Name: "consent", Data: struct {
		Host, Name, Document, Resource string
		Loopback, Tasks, WrongCode     bool
	}{
		Host: a.redirect.Host, Name: render.Excerpt(a.client.Name, 80), Document: a.client.document, Resource: a.resource,
		Loopback: isLoopback(a.redirect), Tasks: a.Purpose == Tasks, WrongCode: wrongCode,
	}}
	if wrongCode {
		page.Status = http.StatusForbidden
	}
	return pages.Write(w, r, page)
}

// showRefusal tells the person what is wrong with a request, and offers the way back to its client if there is one.
func (a authorization) showRefusal(w http.ResponseWriter, r *http.Request, err error) error {
	var shown struct {
		Refusal    *refusal
		Back, Host string
	}
	if shown.Refusal = asRefusal(err); shown.Refusal == nil {
		return err
	}
	if a.redirect != nil {
		shown.Back, shown.Host = a.refusedAt(shown.Refusal), a.redirect.Host
	}
	return pages.Write(w, r, ui.Page{Name: "refused", Status: http.StatusBadRequest, Data: shown})
}
