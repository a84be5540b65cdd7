package snapshot

import (
	"bytes"
	"crypto/sha256"
	"os"
	"strings"
	"sync"

	"porta/internal/durable"
)

// A batch is new objects on their way into a store. Nobody else sees them
// before commit, and a batch that gains none touches no file.
type batch struct {
	store *Store

	mu     sync.Mutex
	open   *draft
	sealed []*pack
	failed error // the first failure to write, after which nothing is committed
}

// write adds to the store all that fill puts in a batch, or nothing.
func (s *Store) write(fill func(*batch) error) error {
	b := &batch{store: s}
	defer b.discard()
	err := fill(b)
	if err == nil {
		err = b.commit()
	}
	return ExplainFull(err)
}

// putListing stores those of entries that exist. An empty listing is the zero ID.
func (b *batch) putListing(entries []Entry) (ID, error) {
	listing := make([]byte, 0, len(entries)*(typicalEntrySize+20))
	for i := range entries {
		if entries[i].Exists() {
			listing = appendEntry(listing, &entries[i])
		}
	}
	if len(listing) == 0 {
		return ID{}, nil
	}
	return b.put(listing)
}

// put stores data as it is. It is for lists of IDs, which do not compress and are read often.
func (b *batch) put(data []byte) (ID, error) {
	id := ID(sha256.Sum256(data))
	if b.store.has(id) {
		return id, nil
	}
	return id, b.add(id, plain, data)
}

// zlibHeader begins a loose git object, which is compressed already.
const zlibHeader = "\x78\x01"

// putChunk stores a piece of a file, compressed if that makes it smaller.
func (b *batch) putChunk(id ID, data []byte) error {
	if b.store.has(id) || b.has(id) {
		return nil
	}
	if bytes.HasPrefix(data, []byte(zlibHeader)) {
		return b.add(id, plain, data)
	}
	scratch := borrow(len(data))
	defer buffers.Put(scratch)
	if small := compressor().EncodeAll(data, (*scratch)[:0]); len(small) < len(data) && len(data) > 0 {
		return b.add(id, compressed, small)
	}
	return b.add(id, plain, data)
}

func (b *batch) has(id ID) bool {
	b.mu.Lock()
	sealed, drafted := b.sealed, b.open != nil && b.open.objects[id] != span{}
	b.mu.Unlock() // The search is the slow part, and sealed packs do not change.
	p, _ := locate(sealed, id)
	return drafted || p != nil
}

func (b *batch) add(id ID, how encoding, body []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failed == nil {
		b.failed = b.append(id, how, body)
	}
	return b.failed
}

func (b *batch) append(id ID, how encoding, body []byte) (err error) {
	if b.open == nil {
		if b.open, err = newDraft(b.store.dir); err != nil {
			return err
		}
	}
	if _, twice := b.open.objects[id]; twice {
		return nil
	}
	if err := b.open.add(id, how, body); err != nil || !b.open.full() {
		return err
	}
	return b.seal()
}

func (b *batch) seal() error {
	if b.open == nil {
		return nil
	}
	p, err := b.open.seal()
	b.open, b.sealed = nil, append(b.sealed, p)
	return err
}

// commit makes the batch's objects durable and adds them to the store.
func (b *batch) commit() error {
	if b.failed != nil {
		return b.failed
	}
	if err := b.seal(); err != nil || len(b.sealed) == 0 {
		return err
	}
	for _, p := range b.sealed {
		if err := p.file.Sync(); err != nil {
			return err
		}
	}
	if err := b.publish(); err != nil {
		return err
	}
	return durable.SyncDir(b.store.dir)
}

func (b *batch) publish() error {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	for len(b.sealed) > 0 {
		p := b.sealed[0]
		final := strings.TrimSuffix(p.path, draftSuffix) + packSuffix
		if err := os.Rename(p.path, final); err != nil {
			return err
		}
		p.path = final
		p.shareIndex()
		b.store.packs, b.sealed = append(b.store.packs, p), b.sealed[1:]
	}
	return nil
}

// discard gives back the space of whatever was not committed.
func (b *batch) discard() {
	if b.open != nil {
		b.sealed = append(b.sealed, &b.open.pack)
	}
	for _, p := range b.sealed {
		p.file.Close()
		os.Remove(p.path)
	}
}
