// Package library keeps collections of documents. Every change to one is a
// request at the door, and a search knows only what its caller may read.
package library

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/store"
)

// Library is the collections of one configuration. It is safe for many goroutines and many processes.
type Library struct {
	// Now is the clock.
	Now func() time.Time

	db     *store.DB
	config *config.Config
	common sync.Map // A *commonTokens for each collection.
}

// New returns the collections of a configuration. It reads nothing.
func New(db *store.DB, cfg *config.Config) *Library {
	return &Library{Now: db.Now, db: db, config: cfg}
}

// Staff returns the caller for a member of staff who is signed in under a name.
func (l *Library) Staff(name string) policy.Caller {
	return policy.Caller{Account: "staff:" + name, Actor: name, Workspace: l.db.Workspace(l.config.Place.Root)}
}

// Editable returns the collections in which a caller may propose changes: all of them, for the machine's owner.
func (l *Library) Editable(caller policy.Caller) []string {
	return slices.DeleteFunc(l.config.Readable(""), func(name string) bool {
		c := l.config.Collections[name]
		isListed := caller.Actor != "" && slices.Contains(slices.Concat(c.Owners, c.Editors), caller.Actor)
		return caller.Conversation != "" || !isListed && caller.Account != string(policy.Owner)
	})
}

// OwnersOf is the approver of a collection's changes. It is not "staff", so that no other member of staff is ever shown them.
func OwnersOf(collection string) policy.Approver {
	return policy.Approver("the owners of " + collection)
}

// NotFound says that a collection or a document does not exist, or is not the caller's to know of.
type NotFound struct{ Kind, Name string }

func (e *NotFound) Error() string { return fmt.Sprintf("there is no %s %q here", e.Kind, e.Name) }

// Choose returns the named collections, or with no name all that a caller may edit.
func (l *Library) Choose(caller policy.Caller, names ...string) ([]string, error) {
	editable := l.Editable(caller)
	for _, name := range names {
		if !slices.Contains(editable, name) {
			return nil, hint.With(&NotFound{"collection", name}, "%s", config.Suggest(name, editable))
		}
	}
	if len(names) == 0 {
		return editable, nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func (l *Library) read(ctx context.Context, collection string, read func(*store.Shelf) error) error {
	return l.db.ReadShelves(ctx, l.config.Place.Root, []string{collection}, func(shelves []*store.Shelf) error { return read(shelves[0]) })
}

func (l *Library) change(ctx context.Context, collection string, change func(store.Shelving) error) error {
	return l.db.ChangeShelf(ctx, l.config.Place.Root, collection, change)
}
