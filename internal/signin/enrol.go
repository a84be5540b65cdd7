package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/passkey"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

const (
	enrolPath = "/enrol"
	// LinkLasts is how long a link can enrol a passkey.
	LinkLasts = 15 * time.Minute
	// firstPasskey is the note of a link that nobody asked for, and its passkey's name.
	// It may lie in a log, so it ends with the first enrolment.
	firstPasskey = "first"
	namedPasskey = "named:"
)

// NewLink returns a link that enrols one passkey, under a name, at the pages with an origin.
func NewLink(ctx context.Context, db *store.DB, origin, name string) (string, error) {
	return newLink(ctx, db, origin, namedPasskey+name)
}

// newLink puts the secret in the fragment, which no proxy logs and no preview fetches.
func newLink(ctx context.Context, db *store.DB, origin, note string) (string, error) {
	secret := rand.Text()
	return origin + enrolPath + "#" + secret, db.Update(ctx, func(tx *store.Tx) error {
		return tx.AddTicket(ctx, hashOf("link", secret), note, time.Now().Add(LinkLasts))
	})
}

func linkIn(r *http.Request) token.Hash { return hashOf("link", r.PostForm.Get("link")) }

// enrolmentChallenge ties a new passkey to its link, which is already random and good once.
func enrolmentChallenge(r *http.Request) string {
	hash := hashOf("enrolment", r.PostForm.Get("link"))
	return string(hash[:])
}

// checkLink returns the name that a link gives its passkey, from what the store said of its ticket.
func checkLink(note string, err error, enrolled bool) (string, error) {
	if errors.Is(err, store.ErrNotFound) || note == firstPasskey && enrolled {
		return "", ui.Refuse(http.StatusForbidden, ui.Msg("This link has been used, or has expired. For a new one, run “porta passkey enrol”."))
	}
	return strings.TrimPrefix(note, namedPasskey), err
}

func (s *Service) enrolPage(w http.ResponseWriter, r *http.Request) error {
	origin := s.origin()
	return pages.Write(w, r, ui.Page{Name: "enrol", Data: struct{ Origin string }{origin.String()}})
}

func (s *Service) enrolChallenge(_ http.ResponseWriter, r *http.Request) (ceremony, error) {
	const userSize = 16
	ctx := r.Context()
	c, err := s.ceremony(ctx, enrolmentChallenge(r))
	if err != nil {
		return c, err
	}
	note, err := s.DB.Ticket(ctx, linkIn(r))
	if _, err := checkLink(note, err, len(c.Credentials) > 0); err != nil {
		return c, err
	}
	user, err := s.DB.Key(ctx, "passkey user")
	if err == nil {
		c.User, c.Kinds = user[:userSize], passkey.Kinds()
	}
	return c, err
}

func (s *Service) enrol(w http.ResponseWriter, r *http.Request) (entry, error) {
	if err := s.admitStranger(r); err != nil {
		return entry{}, err
	}
	ctx, origin := r.Context(), s.origin()
	return s.begin(w, r, "/", store.Identity{}, func(tx *store.Tx) (Person, error) {
		others, err := tx.Passkeys(ctx, origin.Hostname())
		if err != nil {
			return Person{}, err
		}
		note, err := tx.SpendTicket(ctx, linkIn(r))
		name, err := checkLink(note, err, len(others) > 0)
		if err != nil {
			return Person{}, err
		}
		p, err := created(r, origin, name)
		if err != nil {
			return Person{}, err
		}
		if added, err := tx.AddPasskey(ctx, p); !added {
			return Person{}, cmp.Or[error](err, ui.Refuse(http.StatusConflict, ui.Msg("This device already has a passkey here. Sign in with it.")))
		}
		enroller := owner(s.Config(), p.ID)
		event := passkeyEvent(audit.PasskeyEnrolled, p, enroller.By())
		event.TraceID = httpguard.TraceID(w)
		return enroller, tx.Record(ctx, event)
	})
}

// created returns the passkey that a form brings.
func created(r *http.Request, origin url.URL, name string) (store.Passkey, error) {
	const idLength = 8
	key, err := passkey.Created(answerIn(r), origin, []byte(enrolmentChallenge(r)))
	if err != nil {
		return store.Passkey{}, notAccepted(err)
	}
	return store.Passkey{
		ID: request.Digest(key.Credential)[:idLength], Name: name, Host: origin.Hostname(),
		Credential: key.Credential, PublicKey: key.Public, Signatures: key.Signatures, Created: time.Now(),
	}, nil
}

// RemovePasskeys removes the passkeys that have an id or a name, and ends their sessions.
func RemovePasskeys(ctx context.Context, db *store.DB, idOrName, by string) (removed []store.Passkey, err error) {
	err = db.Update(ctx, func(tx *store.Tx) (err error) {
		if removed, err = tx.RemovePasskeys(ctx, idOrName); err != nil {
			return err
		}
		if len(removed) == 0 {
			return hint.With(fmt.Errorf("there is no passkey %q", idOrName), "`porta passkey list` lists them")
		}
		var events []audit.Event
		for _, p := range removed {
			events = append(events, passkeyEvent(audit.PasskeyRemoved, p, by))
		}
		return tx.Record(ctx, events...)
	})
	if err != nil {
		return nil, err
	}
	return removed, nil
}

func passkeyEvent(kind audit.Kind, p store.Passkey, by string) audit.Event {
	return audit.Event{Kind: kind, Subject: p.ID, Detail: strings.TrimSpace(p.Name + " at " + p.Host), By: by}
}
