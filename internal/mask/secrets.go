package mask

import (
	"bytes"
	"slices"
	"strings"

	"porta/internal/secrets"
)

// findSecrets masks private keys and whatever looks random. The rules of
// package secrets are slow, so they see only a text that holds something like a key.
func (s *scan) findSecrets() {
	if begin := strings.Index(s.text, "-----BEGIN"); begin >= 0 && strings.Contains(s.text[begin:], "PRIVATE KEY") {
		end := strings.LastIndex(s.text, "-----END")
		if end < strings.LastIndex(s.text, "-----BEGIN") {
			end = len(s.text)
		}
		s.markBytes(Secret, begin, end)
	}
	suspect := false
	for first := 0; first < len(s.words); {
		last := first
		for s.joined(last+1, "-_+") || s.joined(last+1, "/.") && s.words[last].scrambled() && s.words[last+1].scrambled() {
			last++
		}
		const leastKey, leastRandom = 16, 20
		if chunk := s.text[s.words[first].start:s.words[last].end]; len(chunk) >= leastKey {
			named := s.cue(first, 2)&idKey != 0
			if s.isPrefixedKey(first, last) || len(chunk) >= leastRandom && !named && (looksRandom(chunk) || s.words[last].base32()) {
				s.mark(Secret, first, last)
			}
			suspect = suspect || s.couldBeKey(first, last, named)
		}
		first = last + 1
	}
	if suspect {
		for _, match := range secrets.Find("", []byte(s.text)) {
			s.markBytes(Secret, match.Start, match.End)
		}
	}
}

// isPrefixedKey finds porta's own tokens and secrets, and the models' keys, by how they start.
func (s *scan) isPrefixedKey(first, last int) bool {
	return s.spelt(first, "porta", "whsec", "sk") && slices.ContainsFunc(s.words[first:last+1], func(w word) bool { return w.size() >= 20 })
}

// base32 reports whether a word is a long run of capitals and digits, as the seed of one-time codes is.
func (w *word) base32() bool { return w.size() >= 20 && w.shape&^startsUpper == hasUpper|hasDigit }

// scrambled reports whether a word mixes sorts of character as no ordinary word does.
func (w *word) scrambled() bool {
	return w.shape&hasDigit != 0 && !w.number() || w.shape == hasLower|hasUpper || w.titleCase() && w.size() > 12
}

// looksRandom reports whether text has both cases, and turns to a capital or to or from a digit as often as chance would.
func looksRandom(text string) bool {
	var all, previous shape
	turns := 0
	for i := range len(text) {
		next := asciiShape(text[i])
		if previous != 0 && next != 0 && next != previous && (previous != hasUpper || next != hasLower) {
			turns++
		}
		all, previous = all|next, next
	}
	return all&hasLower != 0 && all&hasUpper != 0 && turns*4 >= len(text)
}

// couldBeKey rules out plain words, UUIDs, and digests that are named as such.
func (s *scan) couldBeKey(first, last int, named bool) bool {
	if hex := len(bytes.Trim(s.spelling(first, last), "0123456789abcdef")) == 0; hex && (named || last > first) {
		return false
	}
	for i := first; i <= last; i++ {
		if w := &s.words[i]; w.size() >= 20 || w.size() >= 10 && w.scrambled() {
			return true
		}
	}
	return false
}
