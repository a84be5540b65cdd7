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

// ExcerptFrom is Excerpt of text[from:]. What stands before, such as a key, helps to tell what that is.
func (k *Known) ExcerptFrom(text string, from, n int) string {
	return k.read(text, from+n).excerpt(from)
}

// A Reading is the start of a text, searched once for however many excerpts.
type Reading struct {
	text  string
	cut   int
	spans []Span
}

// Read searches the first n bytes of text, and copies little more.
func (k *Known) Read(text []byte, n int) Reading {
	return k.read(string(text[:min(len(text), n+lookahead*longestEscape+1)]), n)
}

func (k *Known) read(text string, n int) Reading {
	cut := min(len(text), n)
	for cut > 0 && cut < len(text) && !utf8.RuneStart(text[cut]) {
		cut--
	}
	window := cut
	for read := 0; read < lookahead && window < len(text); read++ {
		_, size := decode(text[window:])
		window += size
	}
	return Reading{text, cut, k.find(text[:window], window < len(text))}
}

// Excerpt returns all that was searched, as Known.Excerpt does.
func (r Reading) Excerpt() string { return r.excerpt(0) }

func (r Reading) excerpt(from int) string {
	masked, end := r.masked(from, max(from, r.cut))
	if end < len(r.text) {
		return masked + "…"
	}
	return masked
}

// After returns part, masked, if it stands after label and perhaps a space in what was searched.
func (r Reading) After(label, part string) (masked string, found bool) {
	_, rest, _ := strings.Cut(r.text[:r.cut], label)
	if rest = strings.TrimPrefix(rest, " "); !strings.HasPrefix(rest, part) {
		return "", false
	}
	masked, _ = r.masked(r.cut-len(rest), r.cut-len(rest)+len(part))
	return masked, true
}

// masked returns text[from:to], and how far the text reaches that it stands for.
func (r Reading) masked(from, to int) (_ string, end int) {
	var masked strings.Builder
	at := from
	for _, span := range r.spans {
		if span.End > from && span.Start < to {
			masked.Grow(to - min(at, to) + len(span.Kind) + len("[]"))
			masked.WriteString(r.text[at:max(at, span.Start)])
			masked.WriteString("[" + string(span.Kind) + "]")
			at = span.End
		}
	}
	if at == from {
		return r.text[from:to], to
	}
	masked.WriteString(r.text[min(at, to):to])
	return masked.String(), max(at, to)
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
