package library

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"porta/internal/audit"
	"porta/internal/store"
)

// State says whether a document is in search.
type State string

// The states.
const (
	Published State = "published"
	Expiring  State = "expiring" // Still in search.
	Expired   State = "expired"
)

// Entry is a document as it is listed.
type Entry struct {
	Collection string    `json:"collection"`
	Name       string    `json:"name"`
	Title      string    `json:"title"`
	State      State     `json:"state" jsonschema:"published, expiring or expired. An expired document is out of search until it is renewed."`
	Approved   time.Time `json:"approved"`
	Expires    time.Time `json:"expires,omitzero"`
}

func (l *Library) entry(collection string, d store.Document) Entry {
	e := Entry{Collection: collection, Name: d.Name, Title: d.Title, State: Published, Approved: d.Approved}
	c := l.config.Collections[collection]
	if c.Expires.Duration != 0 {
		e.Expires = d.Approved.Add(time.Duration(c.Expires.Duration))
	}
	switch left := e.Expires.Sub(l.Now()); {
	case d.Standing == store.Lapsed || !e.Expires.IsZero() && left <= 0:
		e.State = Expired
	case !e.Expires.IsZero() && left <= time.Duration(c.Warn.Duration):
		e.State = Expiring
	}
	return e
}

// List returns the documents of some collections, by name.
func (l *Library) List(ctx context.Context, collections []string) ([]Entry, error) {
	entries := []Entry{}
	err := l.db.ReadShelves(ctx, l.config.Place.Root, collections, func(shelves []*store.Shelf) error {
		for i, shelf := range shelves {
			for d, err := range shelf.Documents(ctx) {
				if err != nil {
					return err
				}
				entries = append(entries, l.entry(collections[i], d))
			}
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Collection, b.Collection), strings.Compare(a.Name, b.Name))
	})
	return entries, err
}

// Ageing counts some collections' documents that are expiring or have expired, and returns up to limit: those whose expiry is nearest.
func (l *Library) Ageing(ctx context.Context, collections []string, limit int) (entries []Entry, total int64, err error) {
	now := l.Now()
	err = l.db.ReadShelves(ctx, l.config.Place.Root, collections, func(shelves []*store.Shelf) error {
		for i, shelf := range shelves {
			c := l.config.Collections[collections[i]]
			if c.Expires.Duration == 0 {
				continue
			}
			expiresNow := now.Add(-time.Duration(c.Expires.Duration))
			documents, count, err := shelf.Nearest(ctx, expiresNow.Add(time.Duration(c.Warn.Duration)), expiresNow, limit)
			if err != nil {
				return err
			}
			total += count
			for _, d := range documents {
				entries = append(entries, l.entry(collections[i], d))
			}
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Expires.Sub(now).Abs(), b.Expires.Sub(now).Abs()), strings.Compare(a.Name, b.Name))
	})
	return entries[:min(len(entries), limit)], total, err
}

// A stage is a step in a document's ageing, of which its owners are told once.
type stage struct {
	from   []store.Standing
	to     store.Standing
	before time.Duration // How long before the document expires.
	news   string
}

func lapsing() stage {
	return stage{from: []store.Standing{store.Fresh, store.Warned}, to: store.Lapsed, news: "expired and left search"}
}

// Tend warns owners of the documents that will soon expire, and takes out of search those that have.
func (l *Library) Tend(ctx context.Context) error {
	for _, name := range l.config.Readable("") {
		warn := l.config.Collections[name].Warn.Duration
		for _, s := range []stage{
			lapsing(),
			{from: []store.Standing{store.Fresh}, to: store.Warned, before: time.Duration(warn), news: fmt.Sprintf("will expire within %s", warn)},
		} {
			if err := l.advance(ctx, name, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// due returns the documents that have reached a stage, and have not been moved to it.
func (l *Library) due(ctx context.Context, collection string, shelf *store.Shelf, s stage) ([]store.Document, error) {
	lifetime := time.Duration(l.config.Collections[collection].Expires.Duration)
	if lifetime == 0 {
		return nil, nil
	}
	return shelf.ApprovedBy(ctx, l.Now().Add(s.before-lifetime), s.from)
}

// advance writes nothing unless something is due.
func (l *Library) advance(ctx context.Context, collection string, s stage) error {
	var due []store.Document
	look := func(shelf *store.Shelf) (err error) {
		due, err = l.due(ctx, collection, shelf, s)
		return err
	}
	if err := l.read(ctx, collection, look); err != nil || len(due) == 0 {
		return err
	}
	return l.change(ctx, collection, func(shelf store.Shelving) error {
		if err := look(shelf.Shelf); err != nil || len(due) == 0 { // Another process came first.
			return err
		}
		for _, d := range due {
			if err := shelf.SetStanding(ctx, d.Name, s.to); err != nil {
				return err
			}
		}
		return shelf.Tx.Alert(ctx, audit.Alert{
			Kind: audit.AlertExpiring, Workspace: l.db.Workspace(l.config.Place.Root), Subject: collection,
			Window: time.Nanosecond, // The standing already makes it once for each document.
			Detail: fmt.Sprintf("%s of %s %s; `porta docs list %[2]s` says which, for %[4]s to renew",
				english.Plural(len(due), "document", ""), collection, s.news,
				cmp.Or(english.WordSeries(l.config.Collections[collection].Owners, "or"), "the machine's owner")),
		})
	})
}
