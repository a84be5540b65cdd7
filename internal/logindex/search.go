package logindex

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
)

// Page is some lines, newest first.
type Page struct {
	Events []audit.Event
	// Next is where the next page starts, or zero if this is the last.
	Next Position
}

// Search returns up to limit of the newest lines that match and come before a position, as of the last Refresh.
func (x *Index) Search(ctx context.Context, q Query, before Position, limit int) (page Page, err error) {
	hits := x.newest(q, before, limit+1)
	if len(hits) == 0 {
		return page, nil
	}
	if len(hits) > limit {
		hits, page.Next = hits[:limit], hits[limit-1]
	}
	lines := make([]store.Stretch, len(hits))
	for i, hit := range hits {
		lines[i] = store.Stretch{Writer: hit.writer, First: hit.seq, Last: hit.seq}
	}
	page.Events, err = store.Collect(x.db.EventsIn(ctx, lines...))
	wanted := q.clauses()
	page.Events = slices.DeleteFunc(page.Events, func(e audit.Event) bool { return !wanted.match(&e) })
	slices.SortFunc(page.Events, func(a, b audit.Event) int { return newestFirst(positionOf(&a), positionOf(&b)) })
	return page, err
}

func (x *Index) newest(q Query, before Position, limit int) (hits []Position) {
	x.mu.Lock()
	defer x.mu.Unlock()
	keys := x.keys(q)
	first, last := q.span()
	if !before.IsZero() {
		last = min(last, before.micros)
	}
	byNewest := func(a, b slot) int { return cmp.Compare(x.segments[b].newest, x.segments[a].newest) }
	for _, at := range slices.SortedFunc(maps.Keys(x.segments), byNewest) {
		s := x.segments[at]
		if len(hits) == limit && s.newest < hits[limit-1].micros {
			break
		}
		had := len(hits)
		for line := range s.within(keys, first, last) {
			hit := Position{s.micros[line], at.writer, at.first + int64(line)}
			if hit.before(before) && (had < limit || hits[limit-1].before(hit)) {
				hits = append(hits, hit)
			}
		}
		if len(hits) > had {
			slices.SortFunc(hits, newestFirst)
			hits = hits[:min(len(hits), limit)]
		}
	}
	return hits
}

// Count returns how many lines of some kinds there are between each edge and the next, as of the last Refresh.
func (x *Index) Count(scope Scope, kinds []audit.Kind, edges []time.Time) []int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	q := Query{Scope: scope, Kinds: kinds, Since: edges[0], Until: edges[len(edges)-1]}
	keys, counts, micros := x.keys(q), make([]int64, len(edges)-1), make([]int64, len(edges))
	for i, edge := range edges {
		micros[i] = edge.UnixMicro()
	}
	first, last := q.span()
	for _, s := range x.segments {
		for line := range s.within(keys, first, last) {
			after, _ := slices.BinarySearch(micros, s.micros[line]+1)
			counts[after-1]++
		}
	}
	return counts
}

func (x *Index) keys(q Query) (keys [][]key) {
	for _, clause := range q.clauses() {
		var some []key
		for _, t := range clause {
			some = append(some, keyOf(x.seed, t))
		}
		keys = append(keys, some)
	}
	return keys
}

// within yields the lines that find returns, from the first microsecond to the last.
func (s *segment) within(keys [][]key, first, last int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		if s.newest < first || s.oldest > last {
			return
		}
		found := s.find(keys)
		for line := range found.all() {
			if at := s.micros[line]; first <= at && at <= last && !yield(line) {
				return
			}
		}
	}
}
