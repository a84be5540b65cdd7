package mask

import (
	"bytes"
	"strings"
)

// findChecksummed finds card numbers, CPFs, CNPJs and IBANs by their check digits, however they are grouped.
func (s *scan) findChecksummed() {
	if s.shapes&hasDigit == 0 {
		return
	}
	const mostGroups, longest = 9, 34
	for i := range s.words {
		// Only a CNPJ can start with letters alone, and then it has its dots.
		if first := &s.words[i]; first.shape&hasDigit == 0 && (first.size() != 2 || !s.joined(i+1, ".")) {
			continue
		}
		var kind Kind
		last, spaced, small := i, false, 0
		for j := i; j < i+mostGroups && (j == i || s.joined(j, " .-/–_\t\r\n")) && len(s.spelling(i, j)) <= longest; j++ {
			spaced = spaced || j > i && strings.TrimSpace(s.gap(j)) == ""
			if j > i && s.words[j-1].size() < 3 {
				small++
			}
			found := checksummed(s.spelling(i, j), spaced, small)
			// A label may be stuck to it, as in cpf529.982.247-25.
			if ends := s.words[i].shape | s.words[j].shape; found == "" && ends != hasDigit && s.words[i].shape&s.words[j].shape&hasDigit != 0 {
				found = checksummed(bytes.Trim(s.spelling(i, j), "abcdefghijklmnopqrstuvwxyz"), spaced, small)
			}
			if found != "" {
				kind, last = found, j
			}
		}
		if kind != "" {
			s.mark(kind, i, last)
		}
	}
}

// checksummed names a number whose check digits hold. Spaces and small groups, as in dates and lists, rule some kinds out.
func checksummed(number []byte, spaced bool, smallGroups int) Kind {
	if len(number) < 11 {
		return ""
	}
	switch digits := allDigits(number); {
	case len(number) == 11 && digits && checksModulo11(number, 11):
		return CPF
	case len(number) == 14 && (digits || !spaced) && allDigits(number[12:]) && checksModulo11(number, 9):
		return CNPJ
	case digits && smallGroups == 0 && isCard(number):
		return Card
	case isIBAN(number):
		return Bank
	}
	return ""
}

func allDigits(text []byte) bool {
	for _, b := range text {
		if b < '0' || b > '9' {
			return false
		}
	}
	return true
}

// checksModulo11 checks the two last digits of a CPF or a CNPJ. From the right, weights
// rise from 2 to heaviest and start again. A letter counts as its capital's code less 48.
func checksModulo11(number []byte, heaviest int) bool {
	for check := len(number) - 2; check < len(number); check++ {
		sum := 0
		for i, b := range number[:check] {
			if b >= 'a' {
				b -= 'a' - 'A'
			}
			sum += int(b-'0') * (2 + (check-1-i)%(heaviest-1))
		}
		if int(number[check]-'0') != sum*10%11%10 {
			return false
		}
	}
	return true
}

// isCard applies Luhn's check. Thirteen digits that start with 1 are a time in milliseconds.
func isCard(digits []byte) bool {
	if len(digits) < 12 || len(digits) > 19 || len(digits) == 13 && digits[0] == '1' {
		return false
	}
	sum := 0
	for i, b := range digits {
		n := int(b - '0')
		if (len(digits)-i)%2 == 0 {
			n = n*2%10 + n/5
		}
		sum += n
	}
	return sum%10 == 0
}

func isIBAN(number []byte) bool {
	if len(number) < 15 || asciiShape(number[0])&asciiShape(number[1]) != hasLower || !allDigits(number[2:4]) {
		return false
	}
	remainder := 0
	for i := range number {
		switch b := number[(i+4)%len(number)]; asciiShape(b) {
		case hasDigit:
			remainder = (remainder*10 + int(b-'0')) % 97
		case hasLower:
			remainder = (remainder*100 + int(b-'a') + 10) % 97
		default:
			return false
		}
	}
	return remainder == 1
}
