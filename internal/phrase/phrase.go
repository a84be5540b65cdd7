// Package phrase finds things in prose: its links, and whether a value stands in it whole.
package phrase

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// breaks end any word, and joints any word but a URL.
	breaks = "<>\"`“”„«»—…，。、；：！？（）「」"
	joints = ",;()[]{}|"
	// A word may start with opening marks, and end with closing ones, and still stand whole.
	opening = "'‘*#$€£¿¡"
	closing = "'’*.:!?"
	// glue stands between two pieces that no space divides.
	glue = ""

	digestSize = 8
	// maxValue bounds the work of one search. No longer value stands in any text.
	maxValue = 16 << 10
)

// Digests is a text as one keyed digest for each of its words and marks.
type Digests []byte

// Digest returns the digests of a text, in which neither case nor the kind of a space counts.
func Digest(key []byte, text string) Digests {
	var digests Digests
	mac, sum := hmac.New(sha256.New, key), make([]byte, 0, sha256.Size)
	for piece := range pieces(Fold(text)) {
		mac.Reset()
		mac.Write([]byte(piece))
		digests = append(digests, mac.Sum(sum)[:digestSize]...)
	}
	return digests
}

// Hold reports whether value stands whole in the text: as a word or a run of
// words, and not inside a longer word, address or URL.
func (d Digests) Hold(key []byte, value string) bool {
	if len(d) == 0 || len(value) > maxValue || value != strings.TrimSpace(value) || !strings.ContainsFunc(value, isAlphanumeric) {
		return false
	}
	return bytes.Contains(d, Digest(key, value)) // A match across the edges of digests is as unlikely as a collision.
}

// Then returns the digests of two texts, such that no value runs from the one into the other.
func (d Digests) Then(next Digests) Digests {
	return slices.Concat(d, make(Digests, digestSize), next)
}

// Last returns the end of the text, as far as it fits in size bytes.
func (d Digests) Last(size int) Digests { return d[max(len(d)-size/digestSize*digestSize, 0):] }

// Fold returns text in lower case. A letter that only looks like a capital, as the Kelvin sign does, stays itself.
func Fold(text string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); unicode.ToUpper(lower) == r {
			return lower
		}
		return r
	}, text)
}

func pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsSeq(text) {
			for i, piece := range split(field) {
				if i > 0 && !yield(glue) || !yield(piece) {
					return
				}
			}
		}
	}
}

// split divides text that has no space into words and single marks.
func split(field string) (pieces []string) {
	for field != "" {
		first, size := utf8.DecodeRuneInString(field)
		if strings.ContainsRune(breaks+joints+opening, first) {
			pieces, field = append(pieces, field[:size]), field[size:]
			continue
		}
		end := wordEnd(field)
		word, marks := cutClosing(field[:end])
		for _, possessive := range []string{"'s", "’s"} {
			if owner, owns := strings.CutSuffix(word, possessive); owns && !strings.Contains(word, "/") {
				word, marks = owner, possessive+marks
			}
		}
		if word != "" {
			pieces = append(pieces, word)
		}
		pieces, field = append(pieces, strings.Split(marks, "")...), field[end:]
	}
	return pieces
}

func wordEnd(text string) int {
	inURL := strings.HasPrefix(text, "www.")
	for i, r := range text {
		inURL = inURL || r == '/'
		inNumber := r == ',' && i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1])
		if strings.ContainsRune(breaks, r) || strings.ContainsRune(joints, r) && !inURL && !inNumber {
			return i
		}
	}
	return len(text)
}

// cutClosing takes off the marks that belong to the sentence. A bracket stays if the word opens it.
func cutClosing(text string) (word, marks string) {
	word = strings.TrimRight(text, closing+joints+breaks)
	for open := strings.Count(word, "(") - strings.Count(word, ")"); open > 0 && strings.HasPrefix(text[len(word):], ")"); open-- {
		word = text[:len(word)+1]
	}
	return word, text[len(word):]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
