package request

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"porta/internal/policy"
	"porta/internal/render"
)

// QuoteMark starts each line of quoted text.
const QuoteMark = "  | "

// Terminal is the Layout of a request as plain text.
type Terminal struct {
	out      *bufio.Writer // Keeps the first write error for Flush.
	id       string
	language policy.Language
	warnings []string
}

// NewTerminal starts r on w: the sentence alone on the first line, its warnings, and whose it is.
func NewTerminal(w io.Writer, r *Request) *Terminal {
	t := &Terminal{out: bufio.NewWriter(w), id: r.ID}
	if r.Approver == policy.Customer {
		t.language = r.Caller.Language
	}
	fmt.Fprintf(t.out, "%s\n\n", render.Line(r.Sentence))
	for _, warning := range r.Cautions() {
		t.Warn(warning)
	}
	if len(t.warnings) > 0 {
		fmt.Fprintln(t.out)
	}
	p, label := Page{t}, t.language.Choose
	p.Fact(label("request", "pedido"), r.ID)
	p.Fact(label("tool", "ferramenta"), r.Tool)
	p.Fact(label("effect", "efeito"), string(r.Effect))
	if r.Caller.Conversation != "" {
		p.Fact(label("account", "conta"), r.Caller.Account)
		p.Fact(label("actor", "atendente"), r.Caller.Actor)
	}
	if r.Approver != policy.Customer { // Who has no business with the team's own addresses.
		p.Fact("destination", r.Destination)
		p.Fact("workspace", r.Caller.Workspace)
		p.Fact("profile", r.Caller.Profile)
		p.Fact("run", r.Run)
	}
	p.Fact(label("made", "criado"), r.Created.Local().Format(time.DateTime))
	p.Fact(label("expires", "expira"), r.Expires.Local().Format(time.DateTime))
	p.Fact("hash", r.Hash)
	if r.Erased() {
		p.Fact("content", "no longer kept")
	}
	return t
}

// Warn implements Layout.
func (t *Terminal) Warn(text string) {
	t.warnings = append(t.warnings, render.Line(text))
	fmt.Fprintf(t.out, "%s: %s\n", t.language.Choose("WARNING", "ATENÇÃO"), render.Line(text))
}

// Warnings returns every warning so far, made safe, to repeat beside a prompt.
func (t *Terminal) Warnings() []string { return t.warnings }

// Fact implements Layout.
func (t *Terminal) Fact(name, value string) {
	fmt.Fprintf(t.out, "%-12s %s\n", render.Line(name)+":", render.Line(value))
}

// Text implements Layout. Each line is marked as quoted.
func (t *Terminal) Text(part Part, text io.Reader) error {
	fmt.Fprintf(t.out, "\n%s:\n", t.title(part))
	return render.Quote(t.out, QuoteMark, text)
}

// Binary implements Layout.
func (t *Terminal) Binary(part Part) {
	fmt.Fprintf(t.out, "\n%s, is not text. To inspect it: porta show %s --file %s\n", t.title(part), t.id, render.Line(part.File.Name))
}

func (t *Terminal) title(part Part) string {
	switch name := render.Line(part.Name); {
	case part.File != nil:
		return fmt.Sprintf("%s, a file of %d bytes with SHA-256 %s", name, part.File.Size, part.File.SHA256)
	case part.Quoted:
		return name + t.language.Choose(", in the agent's words", ", nas palavras do agente")
	default:
		return name
	}
}

// Flush finishes the page, and reports whether all of it was written.
func (t *Terminal) Flush() error { return t.out.Flush() }
