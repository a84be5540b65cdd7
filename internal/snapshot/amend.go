package snapshot

import "strings"

// WithContent stores data and returns the file e with that as its content.
func (s *Store) WithContent(e Entry, data []byte) (Entry, error) {
	e.Kind, e.Omitted, e.linked, e.settled = File, Kept, false, false
	err := s.write(func(b *batch) (err error) {
		e.Content, e.Size, err = digestBytes(data, b)
		return err
	})
	return e, err
}

// Amend returns a checkpoint like the given one, but for what it has at some
// of its paths. The zero Entry removes a path. The result is for restoring, and is no stat cache.
func (s *Store) Amend(checkpoint ID, entries map[string]Entry) (amended ID, err error) {
	fromAbove := map[string]Entry{}
	for path, e := range entries {
		fromAbove[Top+"/"+path] = e
	}
	err = s.write(func(b *batch) (err error) {
		amended, err = amend(b, checkpoint, fromAbove)
		return err
	})
	return amended, err
}

func amend(b *batch, listing ID, replacements map[string]Entry) (ID, error) {
	entries, err := b.store.list(listing)
	if err != nil {
		return ID{}, err
	}
	beneath := map[string]map[string]Entry{}
	for path, e := range replacements {
		if name, rest, deeper := strings.Cut(path, "/"); deeper {
			if beneath[name] == nil {
				beneath[name] = map[string]Entry{}
			}
			beneath[name][rest] = e
		}
	}
	for i, e := range entries {
		if replacement, ok := replacements[e.Name]; ok {
			replacement.Name = e.Name
			entries[i] = replacement
		} else if beneath[e.Name] != nil && e.Kind == Folder {
			if entries[i].Content, err = amend(b, e.Content, beneath[e.Name]); err != nil {
				return ID{}, err
			}
		}
	}
	return b.putListing(entries)
}
