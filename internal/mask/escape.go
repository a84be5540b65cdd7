package mask

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// longestEscape is the most bytes that one character takes: a surrogate pair in JSON within JSON within JSON.
const longestEscape = 2 * (maxBackslashes + len("u0000"))

const maxBackslashes = 4

func startsEscape(b byte) bool { return b == '\\' || b == '%' }

// unescape returns text with its escapes read.
func unescape(text string) string {
	var plain strings.Builder
	copied := 0
	for at := 0; at < len(text); at++ {
		if !startsEscape(text[at]) {
			continue
		}
		r, size := decode(text[at:])
		plain.Grow(len(text) - copied)
		plain.WriteString(text[copied:at])
		plain.WriteRune(r)
		copied, at = at+size, at+size-1
	}
	if copied == 0 {
		return text
	}
	plain.WriteString(text[copied:])
	return plain.String()
}

// origins walks a text beside its unescaped form.
type origins struct {
	text      string
	at, plain int
}

// of returns where in the text a byte of its unescaped form comes from. They must be asked for in order.
func (o *origins) of(plain int) int {
	for o.at < len(o.text) {
		size, plainSize := 1, 1
		if startsEscape(o.text[o.at]) {
			var r rune
			r, size = decode(o.text[o.at:])
			plainSize = utf8.RuneLen(r)
		}
		if o.plain+plainSize > plain {
			break
		}
		o.at, o.plain = o.at+size, o.plain+plainSize
	}
	return o.at
}

// decode reads one character, however it is escaped.
func decode(text string) (r rune, size int) {
	switch text[0] {
	case '\\':
		r, size = backslashed(text)
		if utf16.IsSurrogate(r) {
			low, more := backslashed(text[size:])
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				size += more
			}
		}
	case '%':
		r, size = percentEncoded(text)
	}
	if size == 0 {
		return utf8.DecodeRuneInString(text)
	}
	return r, size
}

// backslashed reads an escape of JSON or Go, also one that was escaped again. Its size is 0 if there is none.
func backslashed(text string) (r rune, size int) {
	for size < min(len(text), maxBackslashes) && text[size] == '\\' {
		size++
	}
	if size == 0 || size == len(text) {
		return 0, 0
	}
	if text[size] == '/' {
		return '/', size + 1
	}
	if text[size] == 'u' && len(text) >= size+5 { // UnquoteChar refuses half a surrogate pair.
		if code, err := strconv.ParseUint(text[size+1:size+5], 16, 16); err == nil {
			return rune(code), size + 5
		}
	}
	r, _, rest, err := strconv.UnquoteChar(text[size-1:], '"')
	if err != nil || '0' <= text[size] && text[size] <= '9' {
		return 0, 0
	}
	if r == '"' {
		r = escapedQuote
	}
	return r, len(text) - len(rest)
}

// escapedQuote stands for \", which does not end the string that it is in.
const escapedQuote = '\''

func percentEncoded(text string) (r rune, size int) {
	read := make([]byte, 0, utf8.UTFMax)
	for ; !utf8.FullRune(read); size += 3 {
		if len(text) < size+3 || text[size] != '%' {
			return 0, 0
		}
		b, err := strconv.ParseUint(text[size+1:size+3], 16, 8)
		if err != nil {
			return 0, 0
		}
		read = append(read, byte(b))
	}
	if r, _ = utf8.DecodeRune(read); r == utf8.RuneError {
		return 0, 0
	}
	return r, size
}
