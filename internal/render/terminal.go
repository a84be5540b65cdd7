// Package render makes untrusted text safe to show. Whatever a terminal would
// obey, or a reader would not see, comes out as a visible escape such as \r,
// \x1b or \u202e. Nothing is dropped.
package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Text returns s made safe, keeping its line feeds and tabs.
func Text(s string) string {
	safe, _, _ := transform.String(&escaper{}, s) // An escaper accepts any bytes.
	return safe
}

// Line returns s made safe and held to one line.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Text(s), "\n", `\n`), "\t", `\t`)
}

// IsName reports whether s can be shown as it stands, has no space at either end, and has 1 to limit bytes.
func IsName(s string, limit int) bool {
	return s != "" && len(s) <= limit && s == strings.TrimSpace(Line(s))
}

// Excerpt returns the first limit characters of s as a Line, marking a cut with "…".
func Excerpt(s string, limit int) string {
	for i := range s {
		if limit--; limit < 0 {
			return Line(s[:i]) + "…"
		}
	}
	return Line(s)
}

// Quote streams r to w as Text, with prefix before every line, so that no line
// of it can pass for the words around it.
func Quote(w io.Writer, prefix string, r io.Reader) error {
	quoter := &escaper{prefix: prefix}
	if _, err := io.Copy(w, transform.NewReader(r, quoter)); err != nil || !quoter.midLine {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

type escaper struct {
	prefix  string
	midLine bool
}

func (e *escaper) Reset() { e.midLine = false }

func (e *escaper) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const longestEscape = len(`\U0010ffff`)
	for read < len(src) {
		if !atEOF && !utf8.FullRune(src[read:]) {
			return written, read, transform.ErrShortSrc
		}
		if len(dst)-written < len(e.prefix)+longestEscape {
			return written, read, transform.ErrShortDst
		}
		out := dst[:written]
		if !e.midLine {
			out = append(out, e.prefix...)
		}
		r, size := utf8.DecodeRune(src[read:])
		written = len(appendVisible(out, r, src[read:read+size]))
		read += size
		e.midLine = r != '\n'
	}
	return written, read, nil
}

func appendVisible(out []byte, r rune, raw []byte) []byte {
	switch {
	case r >= ' ' && r <= '~', r == '\n', r == '\t':
		return append(out, raw...)
	case r == '\r':
		return append(out, `\r`...)
	case len(raw) == 1: // A control character, or a byte that is not UTF-8.
		return fmt.Appendf(out, `\x%02x`, raw[0])
	case Visible(r):
		return append(out, raw...)
	case r <= 0xffff:
		return fmt.Appendf(out, `\u%04x`, r)
	default:
		return fmt.Appendf(out, `\U%08x`, r)
	}
}

// Visible reports whether a reader would see r as itself.
func Visible(r rune) bool {
	const brailleBlank = '\u2800'
	return unicode.IsPrint(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
