package mask

import (
	"bytes"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

const (
	// distinctive is the size from which a value is masked even inside a longer word.
	distinctive = 8
	// shortest is the size of the least that is masked of a fact, of a word of a value, or of a value that was cut.
	shortest = 3
	// remembered is how many values of earlier facts stay known.
	remembered = 64
)

// Known holds values that are masked exactly, whatever their case, accents,
// spacing, punctuation or escaping. A nil *Known knows none. It is safe for many goroutines.
type Known struct {
	values []value
	learnt atomic.Pointer[[]value]
}

// value is folded as a scan's words are.
type value struct {
	folded []byte
	// partial is set for one word of a longer value, which counts only where it stands alone.
	partial bool
}

// Know returns the given values, and each word in them that could name somebody.
func Know(personal ...string) *Known {
	k := new(Known)
	for _, text := range personal {
		k.values = addValue(k.values, text, true)
	}
	return k
}

func addValue(values []value, text string, byWord bool) []value {
	plain := unescape(text)
	s := newScan(plain)
	defer s.release()
	if len(s.folded) == 0 {
		return values
	}
	folded := bytes.Clone(s.folded)
	values = append(values, value{folded: folded})
	if byWord && len(s.words) > 1 && !strings.Contains(plain, "@") {
		for _, w := range s.words {
			if w.letters() && w.size() >= shortest && (w.is(given|surname) || !w.is(common|particle|street|unit|title)) {
				values = append(values, value{folded[w.from:w.to], true})
			}
		}
	}
	return values
}

// Learn returns what k knows together with the values in facts, less identifiers
// and states, which staff need to understand a decision. k remembers the latest of them.
func (k *Known) Learn(facts map[string]any) *Known {
	if len(facts) == 0 {
		return k
	}
	learnt := addFact(nil, "", facts)
	if k == nil {
		return &Known{values: learnt}
	}
	for _, old := range k.earlier() {
		if len(learnt) < remembered && !slices.ContainsFunc(learnt, func(v value) bool { return bytes.Equal(v.folded, old.folded) }) {
			learnt = append(learnt, old)
		}
	}
	k.learnt.Store(new(slices.Clone(learnt[:min(len(learnt), remembered)])))
	return &Known{values: append(learnt, k.values...)}
}

func (k *Known) earlier() []value {
	if learnt := k.learnt.Load(); learnt != nil {
		return *learnt
	}
	return nil
}

func addFact(values []value, key string, fact any) []value {
	const leastPersonalNumber = 1e6 // Below it are counts and amounts.
	switch fact := fact.(type) {
	case map[string]any:
		for key, field := range fact {
			values = addFact(values, key, field)
		}
	case []any:
		for _, item := range fact {
			values = addFact(values, key, item)
		}
	case int64:
		if fact >= leastPersonalNumber {
			return addFact(values, key, strconv.FormatInt(fact, 10))
		}
	case float64:
		if fact >= leastPersonalNumber {
			return addFact(values, key, strconv.FormatFloat(fact, 'f', -1, 64))
		}
	case string:
		if c := classOfKey(key); len(fact) >= shortest && !isIdentifier(c, fact) {
			return addValue(values, fact, c&nameKey != 0)
		}
	}
	return values
}

// classOfKey returns the class of the last word of a key such as "router_id", and any personal class of the others.
func classOfKey(key string) class {
	s := newScan(key)
	defer s.release()
	return s.keyClass(len(s.words)-1) | s.classes&personalKeys
}

// isIdentifier reports whether a fact is one word that its key calls an identifier or a state, or a code such as "A-2".
func isIdentifier(key class, fact string) bool {
	if key&personalKeys != 0 || strings.ContainsAny(fact, " @") {
		return false
	}
	return key&(idKey|stateKey) != 0 ||
		strings.ContainsAny(fact, "-_") && asciiShape(fact[0])&(hasLower|hasUpper) != 0 && asciiShape(fact[len(fact)-1]) == hasDigit
}

// findKnown finds k's values, and the start of any that an ellipsis, or the end of a text that goes on, has cut.
func (s *scan) findKnown(k *Known, goesOn bool) {
	if k == nil {
		return
	}
	var cuts []int
	if hasEllipsis(s.text) {
		for i := range s.words {
			if hasEllipsis(s.gap(i + 1)) {
				cuts = append(cuts, i)
			}
		}
	}
	if goesOn {
		cuts = append(cuts, len(s.words)-1)
	}
	for _, values := range [...][]value{k.values, k.earlier()} {
		for _, v := range values {
			s.findValue(v)
			for _, last := range cuts {
				s.findStart(v, last)
			}
		}
	}
}

func hasEllipsis(text string) bool {
	return strings.Contains(text, "…") || strings.Contains(text, "...")
}

func (s *scan) findValue(v value) {
	anywhere := !v.partial && (len(v.folded) >= distinctive || v.folded[0] >= utf8.RuneSelf)
	for at := 0; ; {
		next := bytes.Index(s.folded[at:], v.folded)
		if next < 0 {
			return
		}
		from, to := at+next, at+next+len(v.folded)
		first, last := s.wordAt(from), s.wordAt(to-1)
		if at = from + 1; anywhere || s.isEdge(first, from) && s.isEdge(last, to) {
			s.mark(Personal, first, last)
			at = to
		}
	}
}

// wordAt returns the word that holds a byte of the folded text.
func (s *scan) wordAt(folded int) int {
	return sort.Search(len(s.words), func(i int) bool { return s.words[i].to > folded })
}

// isEdge reports whether a place in the folded text is an end of the i-th word, or where it turns to digits or a capital.
func (s *scan) isEdge(i, folded int) bool {
	w := &s.words[i]
	if folded == w.from || folded == w.to || asciiShape(s.folded[folded-1]) != asciiShape(s.folded[folded]) {
		return true
	}
	at := w.start + folded - w.from
	return w.size() == w.end-w.start && asciiShape(s.text[at-1]) == hasLower && asciiShape(s.text[at]) == hasUpper
}

// findStart masks the longest start of v that ends with the given word.
func (s *scan) findStart(v value, last int) {
	longest := -1
	for first := last; first >= 0 && s.words[last].to-s.words[first].from < len(v.folded); first-- {
		if start := s.spelling(first, last); len(start) >= shortest && bytes.HasPrefix(v.folded, start) {
			longest = first
		}
	}
	if longest >= 0 {
		s.mark(Personal, longest, last)
	}
}
