package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

// A session has two secrets. Its cookie lets a browser read; but a browser sends a cookie to every
// port of a host, so it is good only from the user of this machine who signed in, who can read the
// browser's files anyway. Its form key is needed to change anything; it is in no page, and the
// browser keeps it in the storage of this one origin, from where the script adds it to each form.
const (
	sessionLasts  = 12 * time.Hour
	sessionCookie = "session"
	formKeyField  = "csrf"
)

// hashOf hides a secret, and makes it good only for the purpose, and with the other parts, that it was made for.
func hashOf(purpose string, parts ...string) token.Hash {
	return sha256.Sum256(fmt.Appendf(nil, "%s %q", purpose, parts))
}

// Viewer is a Person who is signed in to the pages.
type Viewer struct {
	Person
	session store.BrowserSession
}

// Viewer returns who sent a request, or an error for ui.Handle that leads to the sign-in page.
// Unless the request only reads, Viewer has parsed its form and found it to come from that person's own page.
func (s *Service) Viewer(w http.ResponseWriter, r *http.Request) (*Viewer, error) {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if !reads {
		if err := readForm(r); err != nil {
			return nil, err
		}
	}
	v, err := s.find(r)
	unknown := errors.Is(err, store.ErrNotFound)
	switch {
	case unknown && reads:
		return nil, ui.SeeOther(s.link("/signin?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()))
	case unknown || err == nil && !reads && hashOf(formKeyField, r.PostForm.Get(formKeyField)) != v.session.FormKey:
		s.setCookie(w, sessionCookie, "", 0)
		return nil, ui.Refuse(http.StatusForbidden, ui.Msg("You are no longer signed in, so nothing was done. Sign in again."))
	}
	return v, err
}

// localUser returns the user of this machine from whose connection a request for localhost comes, or "".
func (s *Service) localUser(r *http.Request) (string, error) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is not loopback.
	to, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if origin := s.origin(); origin.Hostname() != "localhost" || !from.Addr().IsLoopback() {
		return "", nil
	}
	return userOf(from, to.AddrPort())
}

func (s *Service) find(r *http.Request) (*Viewer, error) {
	user, err := s.peer(r)
	if err != nil {
		return nil, err
	}
	session, err := s.DB.BrowserSession(r.Context(), hashOf(sessionCookie, s.cookie(r, sessionCookie), user))
	if err != nil {
		return nil, err
	}
	if session.Passkey != "" {
		return &Viewer{owner(s.Config(), session.Passkey), session}, nil
	}
	p, admitted := member(s.DB, s.Config(), session.Name, session.Identity)
	if !admitted {
		return nil, store.ErrNotFound
	}
	return &Viewer{p, session}, nil
}

// entry is what the script needs to finish signing in.
type entry struct {
	FormKey string `json:"formKey"`
	Next    string `json:"next"`
}

// begin starts a session, in place of any that the browser had, in the transaction in which identify says whose it is.
func (s *Service) begin(w http.ResponseWriter, r *http.Request, next string, id store.Identity, identify func(*store.Tx) (Person, error)) (entry, error) {
	ctx, cookie, formKey := r.Context(), rand.Text(), rand.Text()
	user, err := s.peer(r)
	if err != nil {
		return entry{}, err
	}
	err = s.DB.Update(ctx, func(tx *store.Tx) error {
		p, err := identify(tx)
		if err != nil {
			return err
		}
		if err := tx.EndBrowserSession(ctx, hashOf(sessionCookie, s.cookie(r, sessionCookie), user)); err != nil {
			return err
		}
		if err := tx.AddBrowserSession(ctx, store.BrowserSession{
			Cookie: hashOf(sessionCookie, cookie, user), FormKey: hashOf(formKeyField, formKey),
			Name: p.Name, Passkey: p.passkey, Identity: id, Expires: time.Now().Add(sessionLasts),
		}); err != nil {
			return err
		}
		return tx.Record(ctx, s.event(w, audit.SessionBegan, p))
	})
	if err != nil {
		return entry{}, err
	}
	s.setCookie(w, sessionCookie, cookie, sessionLasts)
	return entry{formKey, s.link(next)}, nil
}

func (s *Service) event(w http.ResponseWriter, kind audit.Kind, p Person) audit.Event {
	return audit.Event{Kind: kind, TraceID: httpguard.TraceID(w), Workspace: s.Config().Place.Root, Subject: p.Name, By: p.By()}
}

func (s *Service) signOut(w http.ResponseWriter, r *http.Request) error {
	v, err := s.Viewer(w, r)
	if err != nil {
		return err
	}
	if err := s.DB.Update(r.Context(), func(tx *store.Tx) error {
		if err := tx.EndBrowserSession(r.Context(), v.session.Cookie); err != nil {
			return err
		}
		return tx.Record(r.Context(), s.event(w, audit.SessionEnded, v.Person))
	}); err != nil {
		return err
	}
	s.setCookie(w, sessionCookie, "", 0)
	return ui.SeeOther("/signin")
}

// SignOut ends every session of a name, on every replica, and reports whether there was one.
func SignOut(ctx context.Context, db *store.DB, name, by string) (ended bool, err error) {
	err = db.Update(ctx, func(tx *store.Tx) (err error) {
		if ended, err = tx.EndBrowserSessionsOf(ctx, name); !ended {
			return err
		}
		return tx.Record(ctx, audit.Event{Kind: audit.SessionEnded, Subject: name, By: by})
	})
	return ended, err
}

// cookieName holds the port, so that two servers on one host do not sign each other's people out.
func (s *Service) cookieName(purpose string) string {
	origin := s.origin()
	name := strings.TrimSuffix("porta-"+purpose+"-"+origin.Port(), "-")
	if origin.Scheme == "https" {
		return "__Host-" + name
	}
	return name
}

func (s *Service) cookie(r *http.Request, purpose string) string {
	cookie, err := r.Cookie(s.cookieName(purpose))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie removes a cookie that is to last no time. Lax lets the link in a notice open its page.
func (s *Service) setCookie(w http.ResponseWriter, purpose, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(purpose), Value: value, Path: "/", MaxAge: cmp.Or(int(lasts.Seconds()), -1),
		Secure: s.origin().Scheme == "https", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
