package strictjson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// readText reads a string. The decoder checks every byte of it, so what lies between escapes
// is only copied: Token.String would check it all again, and copy it twice.
func readText(dec *jsontext.Decoder) (string, error) {
	quoted, err := dec.ReadValue()
	if err != nil {
		return "", err
	}
	rest := []byte(quoted[1 : len(quoted)-1])
	var text strings.Builder
	text.Grow(len(rest))
	for {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			text.Write(rest)
			return text.String(), nil
		}
		r, size := unescape(rest[at:])
		text.Write(rest[:at])
		text.WriteRune(r)
		rest = rest[at+size:]
	}
}

// unescape reads the valid escape that text starts with.
func unescape(text []byte) (r rune, size int) {
	switch text[1] {
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	case 'u':
		if r = codeUnit(text); utf16.IsSurrogate(r) {
			return utf16.DecodeRune(r, codeUnit(text[6:])), 12
		}
		return r, 6
	default:
		return rune(text[1]), 2
	}
}

func codeUnit(escape []byte) rune {
	unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // The decoder has checked it.
	return rune(unit)
}
