package snapshot

import (
	"iter"
	"slices"
	"strings"
)

// Top is the path of a checkpoint's own folder. The rest are relative to it, with slashes.
const Top = "."

// typicalEntrySize is a little under what an entry takes in a listing.
const typicalEntrySize = 70

func (s *Store) list(listing ID) ([]Entry, error) { return s.appendList(nil, listing) }

func (s *Store) appendList(entries []Entry, listing ID) ([]Entry, error) {
	if listing.IsZero() {
		return entries, nil
	}
	data, err := s.get(listing)
	if err != nil {
		return nil, err
	}
	entries = slices.Grow(entries, len(data)/typicalEntrySize+1)
	d := decoder{rest: data}
	for len(d.rest) > 0 {
		entries = append(entries, d.entry())
	}
	if d.err != nil {
		return nil, s.damaged(d.err)
	}
	return entries, nil
}

// List returns what the folder e holds, sorted by name. Anything else holds nothing.
func (s *Store) List(e Entry) ([]Entry, error) { return s.list(e.listing()) }

// top returns a checkpoint's own entry. A checkpoint is a listing of that one.
func (s *Store) top(checkpoint ID) (Entry, error) {
	entries, err := s.list(checkpoint)
	return Named(entries, Top), err
}

// Named returns the entry of a listing that has a name, or the zero Entry.
func Named(entries []Entry, name string) Entry {
	i, found := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return Entry{}
	}
	return entries[i]
}

// Lookup returns what a checkpoint has at path, following no symlink: the zero Entry if nothing.
func (s *Store) Lookup(checkpoint ID, path string) (Entry, error) {
	e, err := s.top(checkpoint)
	if err != nil || path == Top {
		return e, err
	}
	for name := range strings.SplitSeq(path, "/") {
		entries, err := s.List(e)
		if err != nil {
			return Entry{}, err
		}
		e = Named(entries, name)
	}
	return e, nil
}

// within reports whether path is folder or lies beneath it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return folder == Top || ok && (rest == "" || rest[0] == '/')
}

func join(folder, name string) string {
	if folder == Top {
		return name
	}
	return folder + "/" + name
}

// An Op is what a change does.
type Op string

// The ops.
const (
	Added    Op = "added"
	Deleted  Op = "deleted"
	Modified Op = "modified" // in content, kind, mode or owner
	Touched  Op = "touched"  // in nothing but its modification time or, if hidden, its inode
)

// A Change is a path at which two checkpoints differ.
type Change struct {
	Path     string
	Old, New Entry
}

// Op says what the change does.
func (c Change) Op() Op {
	switch {
	case !c.Old.Exists():
		return Added
	case !c.New.Exists():
		return Deleted
	case c.Old.Same(c.New):
		return Touched
	}
	return Modified
}

// Changes yields every path at which two checkpoints differ, a folder before
// what it holds, and with a folder that came or went, everything in it. It reads
// only folders that changed. An error is the last thing yielded.
func (s *Store) Changes(from, to ID) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		s.compare("", from, to, yield)
	}
}

func (s *Store) compare(folder string, from, to ID, yield func(Change, error) bool) bool {
	if from == to {
		return true
	}
	olds, err := s.list(from)
	var news []Entry
	if err == nil {
		news, err = s.list(to)
	}
	if err != nil {
		yield(Change{}, err)
		return false
	}
	for len(olds) > 0 || len(news) > 0 {
		var c Change
		takeOld := len(news) == 0 || len(olds) > 0 && olds[0].Name <= news[0].Name
		takeNew := len(olds) == 0 || len(news) > 0 && news[0].Name <= olds[0].Name
		if takeOld {
			c.Old, c.Path, olds = olds[0], olds[0].Name, olds[1:]
		}
		if takeNew {
			c.New, c.Path, news = news[0], news[0].Name, news[1:]
		}
		if folder != "" {
			c.Path = join(folder, c.Path)
		}
		// What is in a folder that either side could not read is unknown, not gone.
		opaque := c.Old.Kind == c.New.Kind && (c.Old.Omitted != Kept || c.New.Omitted != Kept)
		replaced := c.Old.Omitted == Hidden && c.Old.Inode != c.New.Inode
		if (replaced || !c.Old.Same(c.New) || !c.Old.ModTime.Equal(c.New.ModTime)) && !yield(c, nil) {
			return false
		}
		if !opaque && !s.compare(c.Path, c.Old.listing(), c.New.listing(), yield) {
			return false
		}
	}
	return true
}
