// Package ui is the shell of porta's web pages: one layout, one stylesheet, one
// script, two languages, and the components that pages share. It knows nothing
// of the door, nor of who is looking.
//
// A page is a file pages/NAME.html that defines the templates "title" and "main".
// Files named pages/_*.html hold what several pages use.
package ui

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"sync"

	"porta/internal/httpguard"
)

//go:embed all:pages assets pt-BR sentences.pt-BR.toml
var files embed.FS

var own = Pages{FS: files}

// Pages is a package's templates. Each is parsed when it is first shown.
type Pages struct {
	FS     fs.FS
	parsed sync.Map // Of *template.Template, by name and language.
}

// Page is what a template gets as its dot.
type Page struct {
	Name   string
	Status int // 200 if zero.
	// Part names the one template to send, in place of the whole page.
	Part string
	Frame
	Data any
}

// Frame is what surrounds a page for someone who has signed in.
type Frame struct {
	Who  string
	Tabs []Tab
}

// Tab is a link of the main navigation.
type Tab struct {
	Label      Message
	Path, Icon string
	Current    bool
}

// view is a Page, with what the layout needs besides.
type view struct {
	Page
	Language, Assets string
	OtherLanguage    string // A link.
}

// Write sends a page in the request's language. After an error nothing has been sent.
func (p *Pages) Write(w http.ResponseWriter, r *http.Request, page Page) error {
	language := Language(r)
	t, err := p.template(page.Name, language)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := t.ExecuteTemplate(&body, cmp.Or(page.Part, "layout"), view{page, language, bundled().version, otherLanguage(r)}); err != nil {
		return err
	}
	httpguard.Write(w, cmp.Or(page.Status, http.StatusOK), "text/html; charset=utf-8", body.Bytes())
	return nil
}

func (p *Pages) template(name, language string) (*template.Template, error) {
	key := [2]string{name, language}
	if t, found := p.parsed.Load(key); found {
		return t.(*template.Template), nil
	}
	const parts = "pages/_*.html"
	t, err := template.New("").Funcs(functions(language)).ParseFS(files, parts)
	if err != nil {
		return nil, err
	}
	names, _ := fs.Glob(p.FS, parts) // The pattern is well formed.
	if t, err = t.ParseFS(p.FS, append(names, "pages/"+name+".html")...); err == nil {
		p.parsed.Store(key, t)
	}
	return t, err
}
