package request

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// Format says what a text is, so that a Layout can show it well. In any format, all of it is shown.
type Format string

// The formats besides plain text.
const (
	Diff    Format = "diff"    // A unified diff, or git's raw log with patches.
	Commits Format = "commits" // A line for each: its id, date, author and subject.
	Command Format = "command" // For a shell.
)

// Part is one named text of a page.
type Part struct {
	Name   string
	Format Format
	// Quoted marks the agent's own words.
	Quoted bool
	// File is set if the text is that of one of the call's files.
	File *File
	// Evidence marks what a tool adds to the frozen fields.
	Evidence bool
}

// Layout puts a request before a person, at a terminal or in a browser. It
// makes whatever it is given safe, and never cuts it short.
type Layout interface {
	// Warn shows something that the person must not miss.
	Warn(text string)
	// Fact shows one line of porta's own.
	Fact(name, value string)
	// Text streams a text of any length.
	Text(part Part, text io.Reader) error
	// Binary tells of a file that is not text.
	Binary(part Part)
}

// Page is all that a person must see of a request, below its sentence.
type Page struct{ layout Layout }

// NewPage gives a layout the fields of r, whose files must be loaded.
func NewPage(layout Layout, r *Request) *Page {
	p := &Page{layout}
	for _, f := range r.Fields {
		// Reading from memory cannot fail, and a layout keeps its own failure to write.
		switch part := (Part{Name: f.Name, Format: f.Format, Quoted: f.Quoted}); {
		case f.File != "":
			file := NewFile(f.File, r.File(f.File))
			if part.File = &file; utf8.Valid(file.Data) && !bytes.ContainsRune(file.Data, 0) {
				_ = layout.Text(part, bytes.NewReader(file.Data))
			} else {
				layout.Binary(part)
			}
		case f.Quoted || f.Format != "" || strings.Contains(f.Value, "\n"):
			_ = layout.Text(part, strings.NewReader(f.Value))
		default:
			p.Fact(f.Name, f.Value)
		}
	}
	return p
}

// Cautions returns the warnings that are known of r before its evidence is read.
func (r *Request) Cautions() []string {
	if r.Note == "" {
		return r.Warnings
	}
	return append(r.Warnings[:len(r.Warnings):len(r.Warnings)], r.Note)
}

// Warn adds something that the person must not miss.
func (p *Page) Warn(text string) { p.layout.Warn(text) }

// Fact adds a line, unless value is empty.
func (p *Page) Fact(name, value string) {
	if value != "" {
		p.layout.Fact(name, value)
	}
}

// Quote streams text of any length under a title.
func (p *Page) Quote(title string, text io.Reader) error { return p.QuoteAs("", title, text) }

// QuoteAs is Quote for a text in a format.
func (p *Page) QuoteAs(format Format, title string, text io.Reader) error {
	return p.layout.Text(Part{Name: title, Format: format, Evidence: true}, text)
}
