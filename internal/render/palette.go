package render

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// A Style is a way to set text off on a terminal, as its SGR parameters.
type Style string

// The styles.
const (
	Plain   Style = ""
	Strong  Style = "1"
	Faint   Style = "2"
	Alarm   Style = "1;31"
	Removed Style = "31"
	Added   Style = "32"
	Accent  Style = "36"
)

// Palette paints text that is already safe. Colour only repeats what the text says. The zero value paints nothing.
type Palette struct{ colours bool }

// TerminalPalette returns the palette of a terminal, as NO_COLOR and TERM allow.
func TerminalPalette() Palette {
	return Palette{os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Paint returns text in a style.
func (p Palette) Paint(style Style, text string) string {
	if !p.colours || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Request returns a writer that paints the lines of a request as they are completed:
// its first, its warnings, the mark before quoted text, and any diff in that.
func (p Palette) Request(w io.Writer, quoteMark string) io.Writer {
	if !p.colours {
		return w
	}
	return &painter{Palette: p, out: w, quoteMark: quoteMark}
}

type painter struct {
	Palette
	out           io.Writer
	quoteMark     string
	line          []byte
	begun, inDiff bool
}

func (p *painter) Write(text []byte) (int, error) {
	var painted []byte
	for piece := range bytes.Lines(text) {
		piece, whole := bytes.CutSuffix(piece, []byte("\n"))
		if p.line = append(p.line, piece...); whole {
			painted = append(append(painted, p.paintLine(string(p.line))...), '\n')
			p.line, p.begun = p.line[:0], true
		}
	}
	_, err := p.out.Write(painted)
	return len(text), err
}

func (p *painter) paintLine(line string) string {
	if quoted, ok := strings.CutPrefix(line, p.quoteMark); ok {
		return p.Paint(Faint, p.quoteMark) + p.Paint(p.quotedStyle(quoted), quoted)
	}
	p.inDiff = false
	switch {
	case strings.HasPrefix(line, "WARNING: "):
		return p.Paint(Alarm, line)
	case !p.begun || strings.HasSuffix(line, ":"):
		return p.Paint(Strong, line)
	}
	return line
}

func (p *painter) quotedStyle(line string) Style {
	switch has := func(prefix string) bool { return strings.HasPrefix(line, prefix) }; {
	case has("diff --"):
		p.inDiff = false
		return Strong
	case has("@@"):
		p.inDiff = true
		return Accent
	case p.inDiff && has("+"):
		return Added
	case p.inDiff && has("-"):
		return Removed
	}
	return Plain
}
