// Package chat is the example's chat page: the application that stands between a customer's
// browser, a model and porta. The page is rendered here, and has no script.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"html/template"
	"log"
	"net/http"
	"strings"
	"sync"
)

const (
	cookieName  = "helpbot"
	maxSessions = 1000
	maxForm     = 1 << 20
	// Should a reply ever hold what it must not, the browser will neither run it nor fetch it. The host is that of [output] links.
	contentPolicy = "default-src 'none'; style-src 'self'; img-src https://help.example.com; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var (
	//go:embed chat.html chat.css
	files  embed.FS
	layout = template.Must(template.ParseFS(files, "chat.html"))
)

// Page serves one account's chat.
type Page struct {
	porta   Porta
	model   Model
	account string

	mu       sync.Mutex
	sessions map[string]*session
}

// New returns the chat of an account, which a product would take from its own sign-in.
// Having none, this one answers only at this machine's own names.
func New(porta Porta, model Model, account string) http.Handler {
	p, mux := &Page{porta: porta, model: model, account: account, sessions: map[string]*session{}}, http.NewServeMux()
	for _, host := range []string{"127.0.0.1", "localhost"} {
		mux.Handle("GET "+host+"/chat.css", http.FileServerFS(files))
		mux.HandleFunc("GET "+host+"/{$}", p.show)
		mux.HandleFunc("POST "+host+"/say", p.act(func(ctx context.Context, s *session, r *http.Request) error {
			return s.say(ctx, r.PostFormValue("message"))
		}))
		mux.HandleFunc("POST "+host+"/answer", p.act(func(ctx context.Context, s *session, r *http.Request) error {
			return s.answer(ctx, r.PostFormValue("id"), r.PostFormValue("hash"), r.PostFormValue("choice") == "yes")
		}))
	}
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxForm))
}

// enter returns the browser's session, locked. A conversation keeps its language, so each language has a session of its own.
func (p *Page) enter(w http.ResponseWriter, r *http.Request) *session {
	language := english
	if tag := cmp.Or(r.URL.Query().Get("lang"), r.Header.Get("Accept-Language")); strings.HasPrefix(tag, "pt") {
		language = portuguese
	}
	name := cookieName + "-" + language.Tag
	var s *session
	p.mu.Lock()
	if cookie, err := r.Cookie(name); err == nil {
		s = p.sessions[cookie.Value]
	}
	if s == nil {
		if len(p.sessions) == maxSessions {
			clear(p.sessions)
		}
		id := rand.Text()
		s = &session{Page: p, words: language}
		p.sessions[id] = s
		http.SetCookie(w, &http.Cookie{Name: name, Value: id, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	}
	p.mu.Unlock()
	s.Lock()
	return s
}

// act serves a form, and sends the browser back to the page, so that reloading repeats nothing.
func (p *Page) act(do func(context.Context, *session, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s := p.enter(w, r)
		defer s.Unlock()
		if r.ParseForm() != nil {
			s.trouble = s.words.TooLong
		} else {
			s.tell(do(context.WithoutCancel(r.Context()), s, r))
		}
		http.Redirect(w, r, "/?lang="+s.words.Tag, http.StatusSeeOther)
	}
}

type view struct {
	Words, Other     *words
	Account, Trouble string
	Lines            []line
	Question         *request
}

func (p *Page) show(w http.ResponseWriter, r *http.Request) {
	s := p.enter(w, r)
	defer s.Unlock()
	v := view{Words: s.words, Other: portuguese, Account: p.account, Lines: s.lines, Question: s.question(r.Context())}
	if s.words == portuguese {
		v.Other = english
	}
	v.Trouble, s.trouble = s.trouble, ""
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Cache-Control", "no-store")
	if err := layout.Execute(w, v); err != nil {
		log.Print(err)
	}
}
