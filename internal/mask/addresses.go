package mask

import (
	"bytes"
	"strings"
)

// longestStreet is the most words in a street's name.
const longestStreet = 6

// findAddresses finds street addresses, each with the flat, town and postcode that follow it.
func (s *scan) findAddresses() {
	if s.shapes&hasDigit == 0 && s.classes&street == 0 {
		return
	}
	for i := 0; i < len(s.words); i++ {
		if first, last, found := s.addressAt(i); found {
			i = s.restOfAddress(last)
			s.mark(Address, first, i)
		}
	}
}

func (s *scan) addressAt(i int) (first, last int, found bool) {
	w := &s.words[i]
	if w.is(streetBefore) {
		if first, last, found = s.streetAfterItsKind(i); found {
			return first, last, true
		}
	}
	if w.is(streetAfter) {
		if first, found = s.streetBeforeItsKind(i); found {
			return first, i, true
		}
	}
	switch numbered := s.houseNumber(i+1) && s.joined(i+1, " .#"); {
	case numbered && w.is(unit) && (w.capitalised() || s.gap(i+1) != " " || s.spelt(i, "apt", "apto", "apartment", "apartamento", "cep")):
		return i, i + 1, true
	case numbered && s.spelt(i, "box") && s.spelt(i-2, "p") && s.spelt(i-1, "o"):
		return i - 2, i + 1, true
	case numbered && (s.spelt(i, "box") && s.spelt(i-1, "po") || s.spelt(i, "postal") && s.spelt(i-1, "caixa")):
		return i - 1, i + 1, true
	case w.capitalised() && (numbered || s.withNumberBefore(i) < i) && s.compoundStreet(i):
		return s.withNumberBefore(i), i, true
	case (w.capitalised() || w.number()) && s.announcesAddress(i):
		last = s.restOfAddress(i)
		return i, last, last > i && bytes.ContainsAny(s.spelling(i, last), "0123456789")
	}
	return 0, 0, false
}

// houseNumber reports whether the i-th word is like 9 or 221b.
func (s *scan) houseNumber(i int) bool {
	w := s.at(i)
	return w.shape&hasDigit != 0 && w.size() <= 6 && allDigits(s.folded[w.from:max(w.from+1, w.to-1)])
}

func (s *scan) withNumberBefore(i int) int {
	if s.houseNumber(i-1) && s.joined(i, " ,") {
		return i - 1
	}
	return i
}

// streetAfterItsKind reads "Rua das Flores, 123" and "12 rue Pasteur". Without capitals it needs the number.
func (s *scan) streetAfterItsKind(i int) (first, last int, found bool) {
	first, last = s.withNumberBefore(i), i
	named := i // The last word of a name that has capitals throughout.
	for j := i + 1; j <= i+longestStreet && (s.joined(j, " -'") || s.joined(j, " .") && s.words[j-1].size() <= 4); j++ {
		w := &s.words[j]
		dated := w.number() && j == i+1 && s.at(j+1).is(particle) // As in Rua 7 de Setembro.
		if !w.letters() && !dated || !w.capitalised() && !w.is(particle) && s.spelt(j, "n", "no", "numero", "e", "em", "na", "and", "is", "the", "to") {
			break
		}
		if w.capitalised() && (named == j-1 || s.words[j-1].is(particle)) {
			named = j
		}
		last = j
	}
	number := last + 1
	if s.spelt(number, "n", "no", "numero", "nr") {
		number++
	}
	sure := !s.words[i].is(common)
	if last > i && (sure || named == last && s.words[i].capitalised()) && s.houseNumber(number) && s.joined(number, " ,.°#") {
		return first, number, true
	}
	return first, named, named > i && (sure || first < i)
}

// streetBeforeItsKind reads "9 Oak Lane", "9 oak lane" and "Oak Street".
func (s *scan) streetBeforeItsKind(i int) (first int, found bool) {
	kind, named := &s.words[i], i
	for j := i - 1; j >= i-longestStreet && s.joined(j+1, " .'-"); j-- {
		w := &s.words[j]
		if s.houseNumber(j) && j < i-1 {
			return s.withNumberBefore(j), named == j+1 || !kind.is(common) || !s.at(i-1).is(common)
		}
		ordinal := w.shape&hasDigit != 0 && !w.number()
		if w.is(particle) || !ordinal && (!w.letters() || w.is(common) && !w.capitalised() && j < i-2) {
			break
		}
		if named == j+1 && (w.capitalised() || ordinal) {
			named = j
		}
	}
	for named < i && s.words[named].is(common) {
		named++
	}
	return named, named < i && kind.capitalised() && (!kind.is(common) || s.houseNumber(i+1) && s.joined(i+1, " "))
}

// compoundStreet recognises the streets that German, Dutch and the Nordic languages write as one word.
func (s *scan) compoundStreet(i int) bool {
	if s.words[i].size() < 7 {
		return false
	}
	for ending := range strings.FieldsSeq("strasse str gasse weg platz allee damm straat laan gracht plein gatan vagen gade vej veien katu") {
		if bytes.HasSuffix(s.spelling(i, i), []byte(ending)) {
			return true
		}
	}
	return false
}

// announcesAddress reports whether words such as "address is" or "lives at" stand before the i-th.
func (s *scan) announcesAddress(i int) bool {
	if s.spelt(i-1, "is", "at", "on", "to", "e", "na", "no", "em", "a") {
		i--
	}
	return s.at(i - 1).is(addressKey)
}

// restOfAddress returns the last of the numbers and capitalised words that go on from the given word.
func (s *scan) restOfAddress(last int) int {
	const most = 12
	for i, end := last+1, last+most; i <= end; i++ {
		w, before := s.at(i), s.at(i-1)
		abbreviated := before.size() <= 4 && before.is(street|unit)
		if !s.joined(i, " ,-#/°\r\n") && (!abbreviated || !s.joined(i, " ,.#\r\n")) || strings.Contains(s.gap(i), "\n\n") {
			break
		}
		switch {
		case w.shape&hasDigit != 0 && w.size() <= 6, w.capitalised() && (!w.is(common) || w.is(street|unit|place)):
			last = i
		case w.is(unit | particle):
		default:
			return last
		}
	}
	return last
}
