package document

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"porta/internal/hint"
)

func parseHTML(source string) (*html.Node, error) {
	return html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
}

func readHTML(source string) (Document, error) {
	title, source := cutFrontMatter(source)
	root, err := parseHTML(source)
	if err != nil {
		return Document{}, hint.With(fmt.Errorf("its HTML cannot be read: %w", err), "close the tags that it leaves open")
	}
	page := prose{title: title}
	page.write(root)
	return Document{Text: titled(page.title, page.text.String()), Hidden: hiddenIn(root, false)}, nil
}

// prose is the text of HTML, hidden or not, laid out as Markdown.
type prose struct {
	text  strings.Builder
	title string
	// withCode keeps scripts and styles.
	withCode bool
	// gap and marker go before the next word, if one comes.
	gap, marker string
	verbatim    bool
}

func (p *prose) write(n *html.Node) {
	switch {
	case n.Type == html.TextNode:
		p.add(n.Data)
	case n.Type == html.CommentNode || isCode(n) && !p.withCode:
	case n.Data == "title" && n.Namespace == "" && p.title == "" && n.FirstChild != nil:
		p.title = n.FirstChild.Data
	case n.Data == "img":
		p.add(" " + attribute(n, "alt") + " ")
	default:
		p.element(n)
	}
}

func (p *prose) element(n *html.Node) {
	gap, wasVerbatim := gapAround(n.Data), p.verbatim
	p.part(gap)
	marker := markerOf(n)
	if marker != "" {
		p.marker = marker
	}
	if n.Data == "pre" && !wasVerbatim {
		p.add("```")
		p.part("\n")
		p.verbatim = true
	}
	for child := range n.ChildNodes() {
		p.write(child)
	}
	if p.verbatim != wasVerbatim {
		p.verbatim = false
		p.part("\n")
		p.add("```")
	}
	if link := attribute(n, "href"); n.Data == "a" && (strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")) {
		p.add(" (" + link + ")")
	}
	if marker != "" {
		p.marker = ""
	}
	p.part(gap)
}

func gapAround(tag string) string {
	switch tag {
	case "p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "blockquote", "ul", "ol", "dl", "table", "hr", "section", "article",
		"header", "footer", "main", "nav", "aside", "figure", "details", "form", "fieldset", "address":
		return "\n\n"
	case "div", "br", "li", "tr", "dt", "dd", "summary", "caption", "figcaption", "option", "legend", "template", "noscript":
		return "\n"
	case "td", "th", "button", "label", "textarea", "title", "text":
		return " "
	}
	return ""
}

func markerOf(n *html.Node) string {
	switch n.Data {
	case "h1", "h2", "h3", "h4", "h5", "h6":
		return strings.Repeat("#", int(n.Data[1]-'0')) + " "
	case "li":
		return "- "
	case "td", "th":
		return "| "
	}
	return ""
}

// part asks for a gap. The widest that is asked for is written.
func (p *prose) part(gap string) {
	if gaps := []string{"", " ", "\n", "\n\n"}; slices.Index(gaps, gap) > slices.Index(gaps, p.gap) {
		p.gap = gap
	}
}

func (p *prose) add(text string) {
	for _, r := range text {
		if unicode.IsSpace(r) && !p.verbatim {
			p.part(" ")
			continue
		}
		p.text.WriteString(p.gap + p.marker)
		p.text.WriteRune(r)
		p.gap, p.marker = "", ""
	}
}

func isCode(n *html.Node) bool {
	return n.Type == html.ElementNode && (n.Data == "script" || n.Data == "style")
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
