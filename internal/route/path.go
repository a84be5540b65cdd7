package route

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Limits on a path. Past them it is refused.
const (
	maxPath      = 8 << 10
	maxDecodings = 4
)

// A Path is the path of a request in normal form: no empty or dot segments,
// and no needless escapes. Send String, so that what was judged is what goes.
//
// Servers disagree on what an escaped slash, a backslash, a semicolon or a
// doubly escaped byte means, so a Path keeps two readings: the standard's,
// and that of the most lenient server.
type Path struct {
	text    string
	exact   []string
	lenient []string
}

// ParsePath normalises a path as it stands in a request, escapes included.
// It refuses one that still holds a dot segment in the lenient reading.
func ParsePath(escaped string) (Path, error) {
	if len(escaped) > maxPath {
		return Path{}, fmt.Errorf("the path is longer than %d bytes", maxPath)
	}
	// Decoding a part of "%%361" would make a new escape of the rest.
	if _, err := url.PathUnescape(escaped); err != nil {
		return Path{}, fmt.Errorf("the path %q: %w", escaped, err)
	}
	var kept []string
	for segment := range strings.SplitSeq(decodeIf(escaped, isUnreserved), "/") {
		switch segment {
		case "", ".":
		case "..":
			kept = kept[:max(len(kept)-1, 0)]
		default:
			kept = append(kept, segment)
		}
	}
	p := Path{text: strings.Join(kept, "/")}
	for _, segment := range kept {
		p.exact = append(p.exact, decodeIf(segment, func(rune) bool { return true }))
	}
	var ok bool
	if p.lenient, ok = readLeniently(p.text); !ok {
		return Path{}, fmt.Errorf("the path %q hides a dot segment or a control character, or is escaped many times over", escaped)
	}
	if len(kept) > 0 && strings.HasSuffix(escaped, "/") {
		p.text += "/"
	}
	return p, nil
}

// String returns the path, escaped.
func (p Path) String() string { return "/" + p.text }

// Segments returns the segments of the path, each unescaped once.
func (p Path) Segments() []string { return slices.Clone(p.exact) }

// Under reports whether p is base or lies below it.
func (p Path) Under(base Path) bool {
	return len(p.exact) >= len(base.exact) && slices.Equal(p.exact[:len(base.exact)], base.exact)
}

func readLeniently(text string) (segments []string, ok bool) {
	for range maxDecodings {
		text = decodeIf(text, func(rune) bool { return true })
	}
	if strings.ContainsFunc(text, unicode.IsControl) || decodeIf(text, func(rune) bool { return true }) != text {
		return nil, false
	}
	ended := false // by a ? or a #
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		ends := strings.ContainsAny(segment, "?#")
		if i := strings.IndexAny(segment, ";?#"); i >= 0 {
			segment = segment[:i]
		}
		segment = strings.TrimSpace(segment)
		if segment == "." || segment == ".." {
			return nil, false
		}
		if segment != "" && !ended {
			segments = append(segments, segment)
		}
		ended = ended || ends
	}
	return segments, true
}

// decodeIf undoes the escapes of the bytes that want accepts.
func decodeIf(text string, want func(rune) bool) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if b, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil && want(rune(b)) {
				out.WriteByte(byte(b))
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func isUnreserved(r rune) bool { return isAlphanumeric(r) || strings.ContainsRune("-._~", r) }
