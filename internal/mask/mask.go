// Package mask takes personal data and secrets out of text before it is logged:
// exactly for values that it knows, and by pattern, in English and Portuguese,
// for the rest. It reads through JSON and URL escapes, and takes linear time.
package mask

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Kind says what was masked. It stands in the text's place, in brackets.
type Kind string

// The kinds.
const (
	Personal Kind = "personal" // A known value.
	Name     Kind = "name"
	Address  Kind = "address"
	Email    Kind = "email"
	Phone    Kind = "phone"
	Card     Kind = "card"
	Bank     Kind = "bank"
	CPF      Kind = "cpf"
	CNPJ     Kind = "cnpj"
	Secret   Kind = "secret"
)

// Span is something to mask, at text[Start:End].
type Span struct {
	Kind       Kind
	Start, End int
}

// lookahead is how many characters past a cut are read, to recognise what the cut goes through.
const lookahead = 80

// Excerpt is Known.Excerpt by pattern alone.
func Excerpt(text string, n int) string { return (*Known)(nil).Excerpt(text, n) }

// Excerpt returns the first n bytes of text, masked, and "…" if there is more.
// Whatever the cut goes through is masked too. Its cost does not grow with the rest.
func (k *Known) Excerpt(text string, n int) string { return k.ExcerptFrom(text, 0, n) }

// ExcerptBytes is Excerpt, and copies no more of text than it reads.
func (k *Known) ExcerptBytes(text []byte, n int) string {
	return k.Excerpt(string(text[:min(len(text), n+lookahead*longestEscape+1)]), n)
}

// ExcerptFrom is Excerpt of text[from:]. What stands before, such as a key, helps to tell what that is.
func (k *Known) ExcerptFrom(text string, from, n int) string {
	cut := min(len(text), from+n)
	for cut > from && cut < len(text) && !utf8.RuneStart(text[cut]) {
		cut--
	}
	window := cut
	for read := 0; read < lookahead && window < len(text); read++ {
		_, size := decode(text[window:])
		window += size
	}
	var masked strings.Builder
	at := from
	for _, span := range k.find(text[:window], window < len(text)) {
		if span.End > from && span.Start < cut {
			masked.WriteString(text[at:max(at, span.Start)])
			masked.WriteString("[" + string(span.Kind) + "]")
			at = span.End
		}
	}
	if at == from && cut == len(text) {
		return text[from:]
	}
	masked.WriteString(text[min(at, cut):cut])
	if max(at, cut) < len(text) {
		masked.WriteString("…")
	}
	return masked.String()
}

// Find returns what must be masked in text, in order and without overlap.
func (k *Known) Find(text string) []Span { return k.find(text, false) }

func (k *Known) find(text string, goesOn bool) []Span {
	if text == "" {
		return nil
	}
	plain := unescape(text)
	s := newScan(plain)
	defer s.release()
	// Of two findings that are the same, the first names the kind.
	s.findEmails()
	s.findChecksummed()
	s.findSecrets()
	s.findLabelled()
	s.findAddresses()
	s.findNumbers()
	s.findNames()
	s.findKnown(k, goesOn)
	spans := merge(s.found)
	if plain != text {
		origin := origins{text: text}
		for i, span := range spans {
			spans[i].Start, spans[i].End = origin.of(span.Start), origin.of(span.End)
		}
	}
	return spans
}

// merge joins spans that overlap, under the kind of the one that starts first.
func merge(spans []Span) (merged []Span) {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.Start < merged[last].End {
			merged[last].End = max(merged[last].End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}
