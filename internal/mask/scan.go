package mask

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// shape says which sorts of character a word has.
type shape uint8

const (
	hasLower shape = 1 << iota
	hasUpper
	hasDigit
	startsUpper
)

// word is a run of letters and digits.
type word struct {
	start, end int // In the text.
	from, to   int // In the scan's folded letters.
	shape      shape
	class      class
}

func (w *word) is(c class) bool   { return w.class&c != 0 }
func (w *word) size() int         { return w.to - w.from }
func (w *word) number() bool      { return w.shape == hasDigit }
func (w *word) letters() bool     { return w.shape != 0 && w.shape&hasDigit == 0 }
func (w *word) capitalised() bool { return w.shape&(startsUpper|hasDigit) == startsUpper }
func (w *word) titleCase() bool   { return w.capitalised() && w.shape&hasLower != 0 }

// scan is one text, read once into words, and what has been found in it.
type scan struct {
	text  string
	words []word
	// folded holds the words end to end, in lower case and without accents.
	folded []byte
	// classes and shapes are those of any word, so that a search with nothing to find can be skipped.
	classes class
	shapes  shape
	found   []Span
}

// nothing is the word before the first and after the last.
var nothing word

var scans = sync.Pool{New: func() any { return new(scan) }}

func newScan(text string) *scan {
	s := scans.Get().(*scan)
	*s = scan{text: text, words: s.words[:0], folded: s.folded[:0], found: s.found[:0]}
	classOf := lexicon()
	for at := 0; at < len(text); {
		if b := text[at]; b < utf8.RuneSelf && asciiShape(b) == 0 {
			at++
			continue
		}
		w := s.readWord(at)
		if at = w.end; w.size() == 0 {
			_, size := utf8.DecodeRuneInString(text[at:])
			at += size
			continue
		}
		if w.shape&hasDigit == 0 {
			w.class = classOf[string(s.folded[w.from:w.to])]
		}
		s.classes, s.shapes, s.words = s.classes|w.class, s.shapes|w.shape, append(s.words, w)
	}
	return s
}

func (s *scan) release() {
	s.text = ""
	scans.Put(s)
}

func asciiShape(b byte) shape {
	switch {
	case 'a' <= b && b <= 'z':
		return hasLower
	case '0' <= b && b <= '9':
		return hasDigit
	case 'A' <= b && b <= 'Z':
		return hasUpper
	}
	return 0
}

// readWord reads and folds the word at a place, which is empty if none starts there.
func (s *scan) readWord(at int) word {
	w := word{start: at, from: len(s.folded)}
	for at < len(s.text) {
		var next shape
		size := 1
		if b := s.text[at]; b < utf8.RuneSelf {
			if next = asciiShape(b); next == 0 {
				break
			}
			s.folded = append(s.folded, b|0x20) // Digits have that bit already.
		} else {
			var r rune
			r, size = utf8.DecodeRuneInString(s.text[at:])
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				next = s.fold(r, s.text[at:at+size])
			} else if w.shape == 0 || !unicode.In(r, unicode.M, unicode.Cf) { // Accents and invisible characters split no word.
				break
			}
		}
		if w.shape == 0 && next == hasUpper {
			next |= startsUpper
		}
		w.shape, at = w.shape|next, at+size
	}
	w.end, w.to = at, len(s.folded)
	return w
}

// fold adds the plain form of a letter or digit beyond ASCII, and returns its shape.
func (s *scan) fold(r rune, encoded string) shape {
	plain := norm.NFKD.PropertiesString(encoded).Decomposition()
	if plain == nil {
		plain = []byte(encoded)
	}
	for _, part := range string(plain) {
		if part = unicode.ToLower(unicode.ToUpper(part)); part == 'ß' {
			s.folded = append(s.folded, "ss"...)
		} else if !unicode.Is(unicode.M, part) {
			s.folded = utf8.AppendRune(s.folded, part)
		}
	}
	switch {
	case unicode.IsUpper(r):
		return hasUpper
	case len(plain) == 1 && asciiShape(plain[0]) == hasDigit:
		return hasDigit
	}
	return hasLower
}

// at returns the i-th word, or one that is nothing if there is none.
func (s *scan) at(i int) *word {
	if i < 0 || i >= len(s.words) {
		return &nothing
	}
	return &s.words[i]
}

// spelling returns the words from i to j, folded and joined.
func (s *scan) spelling(i, j int) []byte { return s.folded[s.at(i).from:s.at(j).to] }

// spelt reports whether the i-th word, folded, is one of the given.
func (s *scan) spelt(i int, spellings ...string) bool {
	folded := s.spelling(i, i)
	return slices.ContainsFunc(spellings, func(spelling string) bool { return string(folded) == spelling })
}

// gap returns what stands before the i-th word, or after the last.
func (s *scan) gap(i int) string {
	if i >= len(s.words) {
		return s.text[s.at(len(s.words)-1).end:]
	}
	return s.text[s.at(i-1).end:s.at(i).start]
}

// joined reports whether there is an i-th word, and only a few of the given characters part it from
// the one before. A space, if it is among them, comes first.
func (s *scan) joined(i int, by string) bool {
	if i <= 0 || i >= len(s.words) {
		return false
	}
	gap := s.text[s.words[i-1].end:s.words[i].start]
	if gap == " " || gap == "\u00a0" {
		return by[0] == ' '
	}
	if len(gap) > 4 {
		return false
	}
	for _, r := range gap {
		if !strings.ContainsRune(by, r) {
			return false
		}
	}
	return true
}

// cue returns the classes of up to n words before the i-th, back to the end of another JSON value.
func (s *scan) cue(i, n int) (c class) {
	for j := i; j > max(0, i-n) && !strings.Contains(s.gap(j), `,"`); j-- {
		c |= s.keyClass(j - 1)
	}
	return c
}

// keyClass returns the class of a word or, if it is in camel case, of its last part.
func (s *scan) keyClass(i int) class {
	w := s.at(i)
	if w.class != 0 || w.shape&^startsUpper != hasLower|hasUpper || w.size() != w.end-w.start {
		return w.class
	}
	hump := w.size() - 1
	for hump > 0 && (asciiShape(s.text[w.start+hump-1]) != hasLower || asciiShape(s.text[w.start+hump]) != hasUpper) {
		hump--
	}
	return lexicon()[string(s.folded[w.from+hump:w.to])] & keys
}

// mark masks the words from i to j.
func (s *scan) mark(kind Kind, i, j int) { s.markBytes(kind, s.words[i].start, s.words[j].end) }

func (s *scan) markBytes(kind Kind, start, end int) {
	s.found = append(s.found, Span{kind, start, end})
}
