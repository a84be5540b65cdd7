package phrase

import (
	"iter"
	"strings"
	"unicode"
)

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Links yields the offset and the text of each link: whatever starts with a scheme and
// "://", or with "www.". A link runs to the next space or link, less the marks that end
// a sentence, so that nothing can be hidden behind a quote or a bracket within it.
func Links(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for start := nextLink(text, 0, false); start < len(text); {
			end := nextLink(text, start+1, true)
			if link, _ := cutClosing(text[start:end]); !yield(start, link) {
				return
			}
			start = nextLink(text, end, false)
		}
	}
}

// nextLink returns where the next link starts or, from within one, where a space ends it.
func nextLink(text string, from int, within bool) int {
	for i, r := range text[from:] {
		i += from
		switch {
		case within && unicode.IsSpace(r):
			return i
		case r == ':' && strings.HasPrefix(text[i:], "://"):
			if scheme := len(strings.TrimRight(text[:i], letters)); scheme >= from {
				return scheme
			}
		case (r == 'w' || r == 'W') && strings.EqualFold(text[i:min(i+4, len(text))], "www."):
			before := text[max(i-1, 0):i]
			if goesOn := strings.ContainsAny(before, letters) || within && strings.ContainsAny(before, "/.@-0123456789"); !goesOn {
				return i
			}
		}
	}
	return len(text)
}
