package logindex

import (
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"slices"

	"porta/internal/audit"
)

const (
	lineBits    = 10
	segmentSize = 1 << lineBits
	// commonFrom is how many lines must have a term for a set of them to be smaller than a list.
	commonFrom = segmentSize / 32
)

// A segment indexes segmentSize lines of one chain. It holds hashes and times, and no text.
type segment struct {
	// next is the first line that it has yet to read, and asOf the chain's head when it read its first.
	next, asOf int64

	micros         []int64 // By line.
	oldest, newest int64
	present        lineSet
	// common is exact, and has every facet.
	common map[uint64]*lineSet
	// rare is sorted. An entry is the top of a term's hash and then a line, so it may be another term's.
	rare []uint32
}

func newSegment(next, asOf int64) *segment {
	return &segment{next: next, asOf: asOf, oldest: math.MaxInt64, common: map[uint64]*lineSet{}}
}

// A key stands for a term. Its seed is secret, so no agent can make its words collide.
type key struct {
	hash  uint64
	facet bool
}

func keyOf(seed maphash.Seed, t term) key { return key{maphash.Comparable(seed, t), t.isFacet()} }

func (k key) entry(line int) uint32 { return uint32(k.hash>>(32+lineBits))<<lineBits | uint32(line) }

// linesByKey returns, for each term of one segment's events, the lines that have it.
func linesByKey(seed maphash.Seed, events []audit.Event) map[key][]int {
	lines := make(map[key][]int, 4*len(events))
	for i := range events {
		line := int(events[i].Seq % segmentSize)
		for t := range termsOf(&events[i]) {
			k := keyOf(seed, t)
			if have := lines[k]; len(have) == 0 || have[len(have)-1] != line {
				lines[k] = append(have, line)
			}
		}
	}
	return lines
}

func (s *segment) add(events []audit.Event, byKey map[key][]int) {
	for i := range events {
		line, at := int(events[i].Seq%segmentSize), events[i].Time.UnixMicro()
		s.micros = append(s.micros, make([]int64, max(0, line+1-len(s.micros)))...)
		s.micros[line], s.oldest, s.newest = at, min(s.oldest, at), max(s.newest, at)
		s.present.add(line)
	}
	for k, lines := range byKey {
		if s.common[k.hash] == nil && (k.facet || len(lines) >= commonFrom) {
			s.common[k.hash] = new(lineSet)
		}
		set := s.common[k.hash]
		for _, line := range lines {
			if set != nil {
				set.add(line)
			} else {
				s.rare = append(s.rare, k.entry(line))
			}
		}
	}
	slices.Sort(s.rare)
	s.rare, s.micros = slices.Clone(s.rare), slices.Clone(s.micros) // Without their spare room.
}

// find returns every line that has a key of each clause and, unless all are facets, seldom another.
func (s *segment) find(clauses [][]key) lineSet {
	found := s.present
	for _, clause := range clauses {
		var some lineSet
		for _, k := range clause {
			s.collect(k, &some)
		}
		for i := range found {
			found[i] &= some[i]
		}
		if found == (lineSet{}) {
			break
		}
	}
	return found
}

func (s *segment) collect(k key, into *lineSet) {
	if set := s.common[k.hash]; set != nil {
		for i := range into {
			into[i] |= set[i]
		}
	}
	if k.facet {
		return
	}
	for i, _ := slices.BinarySearch(s.rare, k.entry(0)); i < len(s.rare) && s.rare[i] <= k.entry(segmentSize-1); i++ {
		into.add(int(s.rare[i] % segmentSize))
	}
}

type lineSet [segmentSize / 64]uint64

func (s *lineSet) add(line int) { s[line/64] |= 1 << (line % 64) }

func (s *lineSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
