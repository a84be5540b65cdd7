package mask

import (
	"bytes"
	"slices"
	"strings"
)

// number is a run of groups of digits.
type number struct {
	first, last int
	groups      []int  // Their sizes.
	digits      int    // Their sum.
	separators  []byte // The first byte of each gap.
}

// findNumbers finds phone and bank numbers, and mistyped cards, CPFs and CNPJs, by their form and the words before them.
func (s *scan) findNumbers() {
	if s.shapes&hasDigit == 0 {
		return
	}
	for i := 0; i < len(s.words); i++ {
		if s.digitsAt(i) == 0 {
			continue
		}
		n := s.readNumber(i, number{groups: make([]int, 0, 8), separators: make([]byte, 0, 8)})
		if kind := s.kindOf(&n); kind != "" {
			start := len(strings.TrimRight(s.text[:s.words[i].start], "+("))
			s.markBytes(kind, start, s.words[n.last].end)
		}
		i = n.last
	}
}

// digitsAt returns the size of a word that is a group of digits, less an extension as in 0199x12.
func (s *scan) digitsAt(i int) int {
	if s.at(i).shape&hasDigit == 0 {
		return 0
	}
	digits, extension, _ := bytes.Cut(s.spelling(i, i), []byte("x"))
	if !allDigits(digits) || !allDigits(extension) || len(extension) > 0 && len(digits) < 4 {
		return 0
	}
	return len(digits)
}

func (s *scan) readNumber(i int, n number) number {
	const whole = 10 // After so many digits, a space and a long group start another number.
	for n.first = i; ; i++ {
		size := s.digitsAt(i)
		n.last, n.groups, n.digits = i, append(n.groups, size), n.digits+size
		next := s.digitsAt(i + 1)
		if next == 0 || !s.joined(i+1, " .-/()–") || s.gap(i+1) == ". " {
			return n
		}
		// The hour of a time is no part of the date before it.
		if strings.HasPrefix(s.gap(i+2), ":") && s.at(i+2).number() && s.gap(i+1) == " " {
			return n
		}
		if n.digits >= whole && s.gap(i + 1)[0] == ' ' && (s.joined(i+2, ".-)") && s.at(i+2).number() || next >= whole) {
			return n
		}
		n.separators = append(n.separators, s.gap(i + 1)[0])
	}
}

func (s *scan) kindOf(n *number) Kind {
	if n.digits < 3 {
		return ""
	}
	before := s.gap(n.first)
	label, near := s.cue(n.first, 1), s.cue(n.first, 4)
	if s.spelt(n.first-1, "number", "numero", "no", "n") {
		label = s.cue(n.first, 2)
		if s.spelt(n.first-2, "account", "conta") {
			label = bankKey
		}
	}
	switch {
	case label&bankKey != 0:
		return Bank
	case label&cardKey != 0 && (n.digits > 4 || s.spelt(n.first-1, "cvv", "cvc")):
		return Card
	case n.digits < 5 || s.isDateOrQuantity(n):
		return ""
	case n.grouped(3, 3, 3, 2) && n.separators[0] == '.', n.digits == 11 && near&cpfKey != 0:
		return CPF
	case n.grouped(2, 3, 3, 4, 2), n.digits == 14 && near&cnpjKey != 0:
		return CNPJ
	case n.grouped(4, 4, 4, 4), n.grouped(4, 6, 5), n.digits >= 12 && near&cardKey != 0:
		return Card
	case n.grouped(5, 3) && n.separators[0] == '-': // A CEP.
		return Address
	case near&bankKey != 0, s.spelt(n.first-1, "conta") && len(n.groups) == 2 && n.groups[1] == 1:
		return Bank
	case n.digits < 7 || n.digits > 17:
		return ""
	case strings.HasSuffix(before, "+") || strings.HasSuffix(before, "+(") || near&phoneKey != 0:
		return Phone
	case label&idKey != 0, s.joined(n.first, "-_/#"), s.joined(n.last+1, "-_/"), slices.Contains(n.separators, '/'):
		return "" // Part of an identifier or a path.
	case len(n.groups) > 1 && slices.Max(n.groups) > 1 && (n.digits > 7 || n.grouped(3, 4)):
		return Phone
	case len(n.groups) == 1 && (n.digits == 10 || n.digits == 11) && !strings.HasSuffix(before, `":`) && !strings.HasSuffix(before, "= "):
		return Phone
	}
	return ""
}

func (n *number) grouped(sizes ...int) bool { return slices.Equal(n.groups, sizes) }

// isDateOrQuantity recognises dates, spans of years, decimals, thousands, versions and IP addresses.
func (s *scan) isDateOrQuantity(n *number) bool {
	if len(n.groups) == 1 || strings.HasSuffix(s.gap(n.first), "+") {
		return false
	}
	year := func(i int) bool {
		digits := s.spelling(i, i)
		return len(digits) == 4 && (bytes.HasPrefix(digits, []byte("19")) || bytes.HasPrefix(digits, []byte("20")))
	}
	g := n.groups
	dotted := bytes.Count(n.separators, []byte(".")) == len(n.separators)
	switch {
	case len(g) == 2:
		return dotted && !n.grouped(3, 4) && !n.grouped(5, 4) || year(n.first) && (year(n.last) || g[1] <= 2)
	case len(g) == 3 && g[1] <= 2 && (year(n.first) && g[2] <= 2 || g[0] <= 2 && (year(n.last) || g[2] <= 2)):
		return true
	}
	return dotted && len(g) <= 4 && slices.Max(g) <= 3
}
