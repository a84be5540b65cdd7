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
	// MaxLines bounds the index's memory. Of a longer log it covers the newest part of each chain.
	MaxLines = 5_000_000
	// The index follows the log at this pace, until nobody has searched for so long.
	followEvery = 200 * time.Millisecond
	followFor   = 10 * time.Minute
)

// Index is safe for many goroutines.
type Index struct {
	db       *store.DB
	seed     maphash.Seed
	maxLines int64

	mu       sync.Mutex
	segments map[slot]*segment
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
	return &Index{db: db, seed: maphash.MakeSeed(), maxLines: MaxLines, segments: map[slot]*segment{}}
}

// Coverage says how much of the log a search sees. It counts erased lines too.
type Coverage struct {
	Read, Unread int64
	// Cut says that the log is longer than MaxLines.
	Cut bool
}

// Refresh takes in what is new, if that is quick. Otherwise it leaves that to the background, and says how far it has got.
func (x *Index) Refresh(ctx context.Context) (Coverage, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	idle := x.wanted.IsZero()
	if x.wanted = time.Now(); idle {
		go x.follow()
	}
	work, c, err := x.plan(ctx)
	if !idle && c.Unread > segmentSize {
		return c, err
	}
	for before := c.Read; err == nil && len(work) > 0 && c.Read-before < segmentSize; {
		if err = x.read(ctx, work[0]); err == nil {
			work, c, err = x.plan(ctx)
		}
	}
	return c, err
}

func (x *Index) follow() {
	ctx := context.Background()
	for pause := time.Duration(0); ; time.Sleep(pause) {
		x.mu.Lock()
		work, _, err := x.plan(ctx)
		if len(work) == 0 && time.Since(x.wanted) > followFor {
			x.wanted = time.Time{}
			x.mu.Unlock()
			return
		}
		// The short pause lets a search that waits for the lock go first. An error is met again, and told, by the next search.
		if pause = followEvery; err == nil && len(work) > 0 && x.read(ctx, work[0]) == nil && len(work) > 1 {
			pause = time.Millisecond
		}
		x.mu.Unlock()
	}
}

// A task is a segment that lacks lines.
type task struct {
	slot
	head int64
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
				work = append(work, task{slot{chain.Writer, first}, chain.Last})
			}
		}
	}
	maps.DeleteFunc(x.segments, func(at slot, _ *segment) bool { return at.first+segmentSize <= firsts[at.writer] })
	slices.SortStableFunc(work, func(a, b task) int { return cmp.Compare(a.head-a.first, b.head-b.first) })
	return work, c, nil
}

func (x *Index) read(ctx context.Context, t task) error {
	s, last := x.segments[t.slot], min(t.head, t.first+segmentSize-1)
	if full := last == t.first+segmentSize-1; s == nil || full { // Read in one go, it takes less room.
		s = newSegment(t.first, t.head)
	}
	events, err := store.Collect(x.db.EventsIn(ctx, store.Stretch{Writer: t.writer, First: s.next, Last: last}))
	if err != nil {
		return err
	}
	s.add(x.seed, events)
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
