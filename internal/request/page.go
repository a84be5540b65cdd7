package request

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"porta/internal/policy"
	"porta/internal/render"
)

// QuoteMark starts each line of quoted text.
const QuoteMark = "  | "

// Page is a request laid out as text for a terminal. Whatever is put on it is
// made safe, and is never cut short.
type Page struct {
	out      *bufio.Writer // Keeps the first write error for Flush.
	warnings []string
}

// NewPage starts a page on w with everything that is frozen in r, the sentence alone on the first line.
func NewPage(w io.Writer, r *Request) *Page {
	p := &Page{out: bufio.NewWriter(w)}
	fmt.Fprintf(p.out, "%s\n\n", render.Line(r.Sentence))
	for _, warning := range r.Warnings {
		p.Warn(warning)
	}
	if r.Note != "" {
		p.Warn(r.Note)
	}
	if len(p.warnings) > 0 {
		fmt.Fprintln(p.out)
	}
	p.Fact("request", r.ID)
	p.Fact("tool", r.Tool)
	p.Fact("effect", string(r.Effect))
	if r.Caller.Conversation != "" {
		p.Fact("account", r.Caller.Account)
		p.Fact("actor", r.Caller.Actor)
	}
	if r.Approver != policy.Customer { // Who has no business with the team's own addresses.
		p.Fact("destination", r.Destination)
		p.Fact("workspace", r.Caller.Workspace)
		p.Fact("profile", r.Caller.Profile)
		p.Fact("run", r.Run)
	}
	p.Fact("made", r.Created.Local().Format(time.DateTime))
	p.Fact("expires", r.Expires.Local().Format(time.DateTime))
	p.Fact("hash", r.Hash)
	if r.Erased() {
		p.Fact("content", "no longer kept")
	}
	for _, field := range r.Fields {
		p.field(r, field)
	}
	return p
}

func (p *Page) field(r *Request, f Field) {
	// Reading from memory cannot fail, and Flush reports a failed write.
	switch {
	case f.File != "":
		data := r.File(f.File)
		title := fmt.Sprintf("%s, a file of %d bytes with SHA-256 %s", f.Name, len(data), Digest(data))
		if utf8.Valid(data) && !bytes.ContainsRune(data, 0) {
			_ = p.Quote(title, bytes.NewReader(data))
			return
		}
		fmt.Fprintf(p.out, "\n%s, is not text. To inspect it: porta show %s --file %s\n",
			render.Line(title), r.ID, render.Line(f.File))
	case f.Quoted:
		_ = p.Quote(f.Name+", in the agent's words", strings.NewReader(f.Value))
	case strings.Contains(f.Value, "\n"):
		_ = p.Quote(f.Name, strings.NewReader(f.Value))
	default:
		p.Fact(f.Name, f.Value)
	}
}

// Warn adds something that the person must not miss.
func (p *Page) Warn(text string) {
	p.warnings = append(p.warnings, render.Line(text))
	fmt.Fprintf(p.out, "WARNING: %s\n", render.Line(text))
}

// Warnings returns every warning so far, made safe, to repeat beside a prompt.
func (p *Page) Warnings() []string { return p.warnings }

// Fact adds a line, unless value is empty.
func (p *Page) Fact(name, value string) {
	if value != "" {
		fmt.Fprintf(p.out, "%-12s %s\n", render.Line(name)+":", render.Line(value))
	}
}

// Quote streams text of any length under a title, each line marked as quoted.
func (p *Page) Quote(title string, text io.Reader) error {
	fmt.Fprintf(p.out, "\n%s:\n", render.Line(title))
	return render.Quote(p.out, QuoteMark, text)
}

// Flush finishes the page, and reports whether all of it was written.
func (p *Page) Flush() error { return p.out.Flush() }
