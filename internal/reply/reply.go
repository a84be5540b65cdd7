// Package reply turns a model's Markdown into HTML and plain text that are safe to show:
// neither runs anything, and neither leads to or loads from a host that is not listed.
package reply

import (
	"fmt"
	"strings"
	"unicode"

	"porta/internal/route"
)

// MaxSize is the size of the longest reply, in bytes.
const MaxSize = 128 << 10

// ErrTooLong says that a reply is over MaxSize.
var ErrTooLong = fmt.Errorf("the reply is over the limit of %d KiB", MaxSize>>10)

// Reply is one reply in two forms.
type Reply struct {
	// HTML is a fragment for the body of a page.
	HTML string
	// Text is for a chat app, mail or SMS, which make links of whatever looks like an address.
	Text string
}

// Render reads CommonMark, with tables and strikethrough. Only https links and images
// on the given hosts survive. Its time and its output grow no faster than its input.
func Render(markdown string, hosts []route.Host) (Reply, error) {
	if len(markdown) > MaxSize {
		return Reply{}, ErrTooLong
	}
	source := []byte(visible(strings.ReplaceAll(strings.ReplaceAll(markdown, "\r\n", "\n"), "\r", "\n")))
	w := writer{source: source, hosts: hosts, room: linkRoom(source)}
	text := w.blocks(parse(source), "\n\n")
	return Reply{w.html.String(), w.hosts.defuse(text)}, nil
}

// visible drops what could drive a terminal, reorder a line or carry words that no reader sees.
func visible(text string) string {
	const firstTag, lastTag = 0xE0000, 0xE007F
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\ufeff' ||
			'\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069' || firstTag <= r && r <= lastTag {
			return -1
		}
		return r
	}, text)
}
