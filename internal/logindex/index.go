// Package logindex makes the log quick to search, at no cost to the calls that write it.
//
// The index lives in memory and is read from the log only while somebody is searching, newest
// lines first. It merely says where to look: a line that is returned comes from the database,
// and has been held to the query.
package logindex

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
)

const (
	// Of a log with more lines, or with so many words that the index would take more bytes, it covers the newest part of each chain.
	maxLines = 5_000_000
	maxBytes = 512 << 20
	// The index follows the log at this pace, until nobody has searched for so long.
	followEvery = 200 * time.Millisecond
	followFor   = 10 * time.Minute
)

// Index is safe for many goroutines.
type Index struct {
	db       *store.DB
	seed     maphash.Seed
	maxBytes int64

	// reading is held by whoever reads the log into the index. A search waits only for mu.
	reading sync.Mutex

	mu       sync.Mutex
	segments map[slot]*segment
	maxLines int64 // Only ever lowered, so that no segment is dropped and read by turns.
	// wanted is when somebody last searched, or zero once the index has stopped following.
	wanted time.Time
}

// slot is the place of a segment: its chain, and its first line.
type slot struct {
	writer string
	first  int64
}

// New returns an empty index, which does nothing until it is refreshed.
func New(db *store.DB) *Index {
	return &Index{db: db, seed: maphash.MakeSeed(), maxLines: maxLines, maxBytes: maxBytes, segments: map[slot]*segment{}}
}

// Coverage says how much of the log a search sees. It counts erased lines too.
type Coverage struct {
	Read, Unread int64
	// Cut says that the log is longer than the index can be.
	Cut bool
}

// Refresh takes in what is new, if that is quick. Otherwise it leaves that to the background, and says how far it has got.
func (x *Index) Refresh(ctx context.Context) (Coverage, error) {
	x.mu.Lock()
	idle := x.wanted.IsZero()
	x.wanted = time.Now()
	x.mu.Unlock()
	if idle {
		defer func() { go x.follow() }()
	}
	_, c, err := x.plan(ctx)
	if err != nil || c.Unread == 0 || !idle && c.Unread > segmentSize {
		return c, err
	}
	return x.advance(ctx)
}

// follow keeps up with the log for as long as it is wanted. An error is met again, and told, by the next search.
func (x *Index) follow() {
	for {
		if c, err := x.advance(context.Background()); err == nil && c.Unread > 0 {
			continue
		}
		x.mu.Lock()
		unwanted := time.Since(x.wanted) > followFor
		if unwanted {
			x.wanted = time.Time{}
		}
		if x.mu.Unlock(); unwanted {
			return
		}
		time.Sleep(followEvery)
	}
}

// advance reads a segment's worth of the newest lines that the index lacks.
func (x *Index) advance(ctx context.Context) (Coverage, error) {
	x.reading.Lock()
	defer x.reading.Unlock()
	work, c, err := x.plan(ctx)
	if err != nil || len(work) == 0 {
		return c, err
	}
	room := int64(segmentSize)
	for _, t := range work {
		if room -= t.lacks; room < 0 {
			break
		}
		if err := x.read(ctx, t); err != nil {
			return c, err
		}
	}
	_, after, err := x.plan(ctx)
	after.Unread = min(after.Unread, max(0, c.Read+c.Unread-after.Read)) // Lines that were written meanwhile do not count as unread.
	return after, err
}

// A task is a segment that lacks lines.
type task struct {
	slot
	lacks, head int64
}

// plan drops the segments that have left the log, and returns what is to be read, newest first.
func (x *Index) plan(ctx context.Context) (work []task, c Coverage, err error) {
	chains, err := x.db.Stretches(ctx)
	if err != nil {
		return nil, c, err
	}
	var total int64
	for _, chain := range chains {
		total += chain.Last - chain.First + 1
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if lines, bytes := x.size(); bytes > x.maxBytes {
		x.maxLines = min(x.maxLines, lines*x.maxBytes/bytes)
	}
	c.Cut = total > x.maxLines
	firsts := map[string]int64{}
	for _, chain := range chains {
		if c.Cut {
			chain.First = chain.Last - (chain.Last-chain.First)*x.maxLines/total
		}
		firsts[chain.Writer] = chain.First
		for first := chain.Last - chain.Last%segmentSize; first+segmentSize > chain.First; first -= segmentSize {
			next, end := first, min(first+segmentSize, chain.Last+1)
			if s := x.segments[slot{chain.Writer, first}]; s != nil {
				next = s.next
			}
			if c.Read, c.Unread = c.Read+next-first, c.Unread+end-next; next < end {
				work = append(work, task{slot{chain.Writer, first}, end - next, chain.Last})
			}
		}
	}
	maps.DeleteFunc(x.segments, func(at slot, _ *segment) bool { return at.first+segmentSize <= firsts[at.writer] })
	slices.SortStableFunc(work, func(a, b task) int { return cmp.Compare(a.head-a.first, b.head-b.first) })
	return work, c, nil
}

// size returns how many lines the segments span, and about how many bytes they take. The caller holds mu.
func (x *Index) size() (lines, bytes int64) {
	const perTime, perRare, perCommon = 8, 4, segmentSize/8 + 24
	for at, s := range x.segments {
		lines += s.next - at.first
		bytes += int64(perTime*len(s.micros) + perRare*len(s.rare) + perCommon*len(s.common))
	}
	return lines, bytes
}

func (x *Index) read(ctx context.Context, t task) error {
	x.mu.Lock()
	s := x.segments[t.slot]
	x.mu.Unlock()
	last := min(t.head, t.first+segmentSize-1)
	if full := last == t.first+segmentSize-1; s == nil || full { // Read in one go, it takes less room.
		s = newSegment(t.first, t.head)
	}
	events, err := store.Collect(x.db.EventsIn(ctx, store.Stretch{Writer: t.writer, First: s.next, Last: last}))
	if err != nil {
		return err
	}
	lines := linesByKey(x.seed, events)
	x.mu.Lock()
	defer x.mu.Unlock()
	s.add(events, lines)
	s.next, x.segments[t.slot] = last+1, s
	for i := range events {
		x.forget(&events[i])
	}
	return nil
}

// forget drops the segments that were read before an erasure of their lines, so that they are read again.
func (x *Index) forget(erasure *audit.Event) {
	var gaps []audit.Gap
	if erasure.Gaps == "" || json.Unmarshal([]byte(erasure.Gaps), &gaps) != nil {
		return
	}
	maps.DeleteFunc(x.segments, func(at slot, s *segment) bool {
		return at.writer == erasure.Writer && s.asOf < erasure.Seq &&
			slices.ContainsFunc(gaps, func(gap audit.Gap) bool { return gap.First < s.next && gap.Last >= at.first })
	})
}
