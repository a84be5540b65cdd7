package reply

import (
	"html"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"

	"porta/internal/phrase"
)

// linkRoom bounds the addresses of all links together, since a reference can repeat one at no cost.
func linkRoom(source []byte) int { return 16<<10 + 4*len(source) }

func (w *writer) inlines(parent ast.Node) string {
	var plain strings.Builder
	w.children(parent, &plain)
	return plain.String()
}

func (w *writer) children(parent ast.Node, plain *strings.Builder) {
	var run strings.Builder // The parser cuts text at every mark, also within a bare URL.
	flush := func() {
		w.prose(visible(run.String()), plain)
		run.Reset()
	}
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		t, isText := n.(*ast.Text)
		if !isText {
			flush()
			w.inline(n, plain)
			continue
		}
		run.WriteString(t.Value.Value(w.source))
		if t.HardLineBreak() {
			flush()
			w.html.WriteString("<br>")
		}
		if t.HardLineBreak() || t.SoftLineBreak() {
			run.WriteByte('\n')
		}
	}
	flush()
}

func (w *writer) inline(n ast.Node, plain *strings.Builder) {
	children := func() { w.children(n, plain) }
	switch n := n.(type) {
	case *ast.CodeSpan:
		w.span("code", func() { w.literal(visible(n.Value.Value(w.source)), plain) })
	case *ast.Emphasis:
		w.span("em", children)
	case *ast.Strong:
		w.span("strong", children)
	case *gfm.Strikethrough:
		w.span("del", children)
	case *ast.Link:
		w.link(w.destination(n.Destination), plain, children)
	case *ast.AutoLink:
		w.bareLink(visible(n.Label.Value(w.source)), plain)
	case *ast.Image:
		w.image(n, plain)
	default:
		children()
	}
}

func (w *writer) span(tag string, content func()) {
	w.html.WriteString("<" + tag + ">")
	content()
	w.html.WriteString("</" + tag + ">")
}

func (w *writer) literal(text string, plain *strings.Builder) {
	w.html.WriteString(html.EscapeString(text))
	plain.WriteString(text)
}

func (w *writer) prose(text string, plain *strings.Builder) {
	done := 0
	for at, link := range phrase.Links(text) {
		w.literal(text[done:at], plain)
		w.bareLink(link, plain)
		done = at + len(link)
	}
	w.literal(text[done:], plain)
}

// destination returns where a link may lead, or nil.
func (w *writer) destination(written text.SingleLineValue) *address {
	if w.room -= len(written.Bytes(w.source)); w.room < 0 {
		return nil
	}
	return w.hosts.address(written.Value(w.source))
}

func (w *writer) bareLink(link string, plain *strings.Builder) {
	to := w.hosts.address(link)
	if to == nil || w.inLink {
		w.literal(link, plain)
		return
	}
	w.anchor(to, func() { w.html.WriteString(html.EscapeString(link)) })
	plain.WriteString(to.inText())
}

// link shows only the label of one that may not be followed: its address is where stolen data would be.
func (w *writer) link(to *address, plain *strings.Builder, label func()) {
	if to == nil || w.inLink {
		label()
		return
	}
	start := plain.Len()
	w.anchor(to, label)
	if plain.String()[start:] != to.inText() {
		plain.WriteString(" (" + to.inText() + ")")
	}
}

func (w *writer) anchor(to *address, label func()) {
	w.html.WriteString(`<a href="` + to.inHTML() + `" rel="nofollow noopener noreferrer">`)
	w.inLink = true
	label()
	w.inLink = false
	w.html.WriteString("</a>")
}

func (w *writer) image(n *ast.Image, plain *strings.Builder) {
	from := w.destination(n.Destination)
	if from == nil {
		w.children(n, plain)
		return
	}
	description := (&writer{source: w.source}).inlines(n) // With no hosts, it is text alone.
	w.html.WriteString(`<img src="` + from.inHTML() + `" alt="` + html.EscapeString(description) + `" referrerpolicy="no-referrer">`)
	plain.WriteString(description + " (" + from.inText() + ")")
}
