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

// unescape returns text with its escapes read.
func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 && strings.IndexByte(text, '%') < 0 {
		return text
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for at := 0; at < len(text); {
		r, size := decode(text[at:])
		plain.WriteRune(r)
		at += size
	}
	return plain.String()
}

// originsOf returns where in text each byte of it comes from once it is unescaped, and then its end.
func originsOf(text string) []int {
	origins := make([]int, 0, len(text)+1)
	for at := 0; at < len(text); {
		r, size := decode(text[at:])
		for range len(string(r)) {
			origins = append(origins, at)
		}
		at += size
	}
	return append(origins, len(text))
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
