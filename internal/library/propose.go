package library

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"porta/internal/document"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

// Limits on one request. Its bytes are those of its documents and of the versions that they replace.
const (
	MaxDocuments = 10_000
	MaxBytes     = 64 << 20
)

// ErrTooMuch says that a proposal is over the limits of one request.
var ErrTooMuch = fmt.Errorf("one request holds at most %d documents and %d MiB, with the versions that they replace", MaxDocuments, MaxBytes>>20)

func tooMuch() error { return hint.With(ErrTooMuch, "propose a part at a time") }

// A Proposal is who asks for a change, and to which collection.
type Proposal struct {
	Door       *door.Door
	Caller     policy.Caller
	TraceID    string
	Collection string
}

// File is a document as someone saved it.
type File struct {
	Name string
	Data []byte
}

// LeftOut is a file that is in no request.
type LeftOut struct {
	Name string
	Why  error
}

// ErrUnchanged is why a file is left out when search already has its text.
var ErrUnchanged = errors.New("it is published already")

// Add asks to publish files, as one request. A file that cannot be published is left out, and costs the others
// nothing. If all are, there is no request.
func (l *Library) Add(ctx context.Context, p Proposal, files []File) (r *request.Request, left []LeftOut, err error) {
	if len(files) > MaxDocuments {
		return nil, nil, tooMuch()
	}
	files = slices.SortedStableFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	r, err = l.propose(ctx, p, Publish, func(d *draft) error {
		for i, file := range files {
			doc, why := document.Read(file.Name, file.Data)
			if i > 0 && files[i-1].Name == file.Name {
				why = hint.With(errors.New("an earlier file has the same name"), "rename one of them")
			}
			if why == nil {
				var err error
				if why, err = d.addVersion(ctx, file.Name, doc); err != nil {
					return err
				}
			}
			if why != nil {
				left = append(left, LeftOut{file.Name, why})
			}
		}
		return nil
	})
	return r, left, err
}

// Renew asks to start the time of some documents afresh, as one request. With no name, it is for
// those that have expired or soon will; if there are none, there is no request.
func (l *Library) Renew(ctx context.Context, p Proposal, names []string) (*request.Request, error) {
	return l.propose(ctx, p, Renew, func(d *draft) error {
		if len(names) > 0 {
			return d.addPublished(ctx, names...)
		}
		for doc, err := range d.shelf.Documents(ctx) {
			if err != nil {
				return err
			}
			if l.entry(p.Collection, doc).State != Published {
				names = append(names, doc.Name)
			}
		}
		return d.addPublished(ctx, names...)
	})
}

// Remove asks to delete one document.
func (l *Library) Remove(ctx context.Context, p Proposal, name string) (*request.Request, error) {
	return l.propose(ctx, p, Remove, func(d *draft) error { return d.addPublished(ctx, name) })
}

func (l *Library) propose(ctx context.Context, p Proposal, action Action, fill func(*draft) error) (*request.Request, error) {
	call := request.Call{Tool: string(action), Caller: p.Caller, TraceID: p.TraceID, Args: json.RawMessage("{}")}
	if _, err := l.Choose(p.Caller, p.Collection); err != nil {
		return nil, p.Door.Refuse(ctx, call, "editors", err)
	}
	d := draft{library: l, change: change{Collection: p.Collection}}
	err := l.read(ctx, p.Collection, func(shelf *store.Shelf) error {
		d.shelf = shelf
		return fill(&d)
	})
	if err != nil || len(d.Documents) == 0 {
		return nil, err
	}
	if call.Args, err = json.Marshal(d.change); err != nil {
		return nil, err
	}
	call.Files = d.files
	return p.Door.Submit(ctx, tool{l, action}, call)
}

// A draft is a call in the making. It freezes texts, not files, so that what is approved is what is stored.
type draft struct {
	change
	library *Library
	shelf   *store.Shelf
	files   []request.File
	bytes   int
}

// addVersion adds a document's next text, unless there is a reason why not.
func (d *draft) addVersion(ctx context.Context, name string, doc document.Document) (why, err error) {
	switch published, err := d.shelf.Document(ctx, name); {
	case errors.Is(err, store.ErrNotFound):
		d.Documents = append(d.Documents, name)
	case err != nil:
		return nil, err
	case published.Digest == request.Digest([]byte(doc.Text)):
		if d.library.entry(d.Collection, published).State == Published {
			return ErrUnchanged, nil
		}
		fallthrough
	case doc.Text != "":
		if err := d.addPublished(ctx, name); err != nil {
			return nil, err
		}
	default: // A folder of emptied files would be many deletions under one approval.
		return hint.With(errors.New("it is empty, and would erase the published text"), "to take a document down, remove it"), nil
	}
	if len(doc.Hidden) > 0 {
		if err := d.freeze(hiddenText+name, []byte(strings.Join(doc.Hidden, "\n\n"))); err != nil {
			return nil, err
		}
	}
	return nil, d.freeze(newText+name, []byte(doc.Text))
}

func (d *draft) addPublished(ctx context.Context, names ...string) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var text []byte
		err := store.ErrNotFound
		if document.CheckName(name) == nil {
			text, err = d.shelf.Text(ctx, name)
		}
		if errors.Is(err, store.ErrNotFound) {
			return hint.With(&NotFound{"document", name}, "`porta docs list %s` gives the names", d.Collection)
		}
		if err != nil {
			return err
		}
		d.Documents = append(d.Documents, name)
		if err := d.freeze(oldText+name, text); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) freeze(name string, text []byte) error {
	d.files = append(d.files, request.NewFile(name, text))
	if d.bytes += len(text); d.bytes > MaxBytes || len(d.Documents) > MaxDocuments {
		return tooMuch()
	}
	return nil
}
