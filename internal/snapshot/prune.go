package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// maxSmallPacks is how many small packs a store gathers before it merges them.
const maxSmallPacks = 12

// mergeSmallPacks keeps the packs few, so that opening a store and finding an
// object stay cheap. A pack is rewritten only into one at least half as large
// again. Merging drops no object, so other processes need not know of it, and
// if it fails the packs stay as they are until the next checkpoint.
func (s *Store) mergeSmallPacks() {
	if !s.merging.TryLock() {
		return
	}
	defer s.merging.Unlock()
	s.mu.RLock()
	small := slices.DeleteFunc(slices.Clone(s.packs), func(p *pack) bool {
		return p.size > maxPackSize/8 || p.count() > maxPackObjects/2
	})
	s.mu.RUnlock()
	if len(small) <= maxSmallPacks {
		return
	}
	slices.SortFunc(small, largestFirst)
	var rest int64
	for _, p := range small {
		rest += p.size
	}
	for len(small) > 1 {
		if rest -= small[0].size; small[0].size <= 2*rest {
			_ = s.rewrite(small, func(*pack, int) bool { return true })
			return
		}
		small = small[1:]
	}
}

// rewrite replaces packs with new ones that hold the objects to keep.
func (s *Store) rewrite(packs []*pack, keep func(*pack, int) bool) error {
	err := s.write(func(b *batch) error {
		for _, p := range packs {
			for i := range p.count() {
				if !keep(p, i) {
					continue
				}
				id, _ := p.record(i)
				stored, err := p.read(i)
				if err == nil {
					err = b.add(id, encoding(stored[0]), stored[1:])
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, p := range packs {
		if err := os.Remove(p.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return s.refresh()
}

// A Retention chooses the checkpoints that outlive a pruning. Its methods are
// called while no other process has the store open.
type Retention interface {
	// Wanted returns groups of checkpoints, the most wanted first.
	Wanted() ([][]ID, error)
	// Keep is told how many of the groups stay. It must durably forget the rest.
	Keep(groups int) error
}

// Prune frees the space in the store in dir that no wanted checkpoint needs. The
// first group always stays, and after it as many as add at most budget bytes.
// While the store is open elsewhere or a restore is unfinished, Prune does nothing.
func Prune(dir string, budget int64, r Retention) error {
	s, err := prepare(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	if alone, err := s.lock.TryLock(); !alone || s.Interrupted() {
		return err
	}
	if err := errors.Join(s.removeDrafts(), s.refresh()); err != nil {
		return err
	}
	groups, err := r.Wanted()
	if err != nil {
		return err
	}
	m := marker{store: s, marks: map[*pack][]mark{}}
	kept := 0
	for ; kept < len(groups); kept++ {
		m.group = int32(kept + 1)
		for _, checkpoint := range groups[kept] {
			if err := m.markListing(checkpoint); err != nil {
				return err
			}
		}
		if kept == 0 {
			m.size = 0
		}
		if m.size > budget {
			break
		}
	}
	if err := r.Keep(kept); err != nil {
		return err
	}
	return s.sweep(func(p *pack, i int) bool {
		return m.marks[p] != nil && m.marks[p][i].group != 0 && int(m.marks[p][i].group) <= kept
	})
}

// sweep rewrites each pack of which a fifth or more is dead. Those that are wholly
// dead go first, because that needs no free space.
func (s *Store) sweep(live func(*pack, int) bool) error {
	var dead, wasteful []*pack
	for _, p := range s.packs {
		var used int64
		for i := range p.count() {
			if _, at := p.record(i); live(p, i) {
				used += int64(at.length)
			}
		}
		if used == 0 {
			dead = append(dead, p)
		} else if used <= p.size*4/5 {
			wasteful = append(wasteful, p)
		}
	}
	err := s.rewrite(dead, live)
	for _, p := range wasteful {
		if err == nil {
			err = s.rewrite([]*pack{p}, live)
		}
	}
	return err
}

// A marker notes, for each object, the first group that needs it.
type marker struct {
	store *Store
	marks map[*pack][]mark
	group int32
	size  int64
}

type mark struct {
	group int32
	// A file can have the very bytes of a listing, so being needed is not having been followed.
	asListing, asChunks bool
}

func (m *marker) mark(id ID) *mark {
	p, i := locate(m.store.packs, id)
	if p == nil { // The zero ID, or an object that is lost already: there is nothing to follow.
		return &mark{asListing: true, asChunks: true}
	}
	if m.marks[p] == nil {
		m.marks[p] = make([]mark, p.count())
	}
	mark := &m.marks[p][i]
	if mark.group == 0 {
		_, at := p.record(i)
		mark.group = m.group
		m.size += int64(at.length) + int64(recordSize)
	}
	return mark
}

func (m *marker) markListing(id ID) error {
	mark := m.mark(id)
	if mark.asListing {
		return nil
	}
	mark.asListing = true
	entries, err := m.store.list(id)
	for _, e := range entries {
		switch {
		case err != nil:
		case e.Kind == Folder:
			err = m.markListing(e.Content)
		case e.HasContent():
			err = m.markContent(e)
		}
	}
	return err
}

func (m *marker) markContent(e Entry) error {
	mark := m.mark(e.Content)
	if e.Size <= chunkSize || mark.asChunks {
		return nil
	}
	mark.asChunks = true
	chunks, err := m.store.chunks(e)
	for _, id := range chunks {
		m.mark(id)
	}
	return err
}
