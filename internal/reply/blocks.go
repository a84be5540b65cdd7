package reply

import (
	"fmt"
	"html"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
)

// A writer writes a document's HTML, and its methods return the same part as plain text.
// Every tag and attribute name in the HTML is spelled out in this package.
type writer struct {
	source []byte
	hosts  listed
	html   strings.Builder
	room   int // For the addresses of links, in bytes.
	inLink bool
}

func (w *writer) blocks(parent ast.Node, between string) string {
	var texts []string
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if _, unseen := n.(*ast.LinkReferenceDefinition); !unseen {
			texts = append(texts, w.block(n))
		}
	}
	return strings.Join(texts, between)
}

func (w *writer) block(n ast.Node) string {
	inlines := func() string { return w.inlines(n) }
	switch n := n.(type) {
	case *ast.Heading:
		return w.element(fmt.Sprintf("h%d", n.Level), "", inlines)
	case *ast.ThematicBreak:
		w.html.WriteString("<hr>\n")
		return "---"
	case *ast.CodeBlock:
		return w.code(n)
	case *ast.Blockquote:
		return "> " + indent(w.container("blockquote", n, "\n\n"), "> ")
	case *ast.List:
		return w.list(n)
	case *gfm.Table:
		return w.container("table", n, "\n")
	case *gfm.TableHeader:
		return w.element("thead", "", func() string { return w.container("tr", n, " | ") })
	case *gfm.TableBody:
		return w.container("tbody", n, "\n")
	case *gfm.TableRow:
		return w.container("tr", n, " | ")
	case *gfm.TableCell:
		return w.cell(n)
	}
	if list, ok := n.Parent().Parent().(*ast.List); ok && list.IsTight {
		return inlines()
	}
	return w.element("p", "", inlines)
}

func (w *writer) element(tag, attributes string, content func() string) string {
	w.html.WriteString("<" + tag + attributes + ">")
	defer w.html.WriteString("</" + tag + ">\n")
	return content()
}

func (w *writer) container(tag string, n ast.Node, between string) string {
	return w.element(tag, "", func() string { return w.blocks(n, between) })
}

func (w *writer) code(n *ast.CodeBlock) string {
	code, class := visible(n.Value.Str(w.source)), ""
	if info := strings.Fields(n.Info.Value(w.source)); len(info) > 0 && strings.Trim(info[0], alphanumerics+"+#-_") == "" {
		class = ` class="language-` + info[0] + `"`
	}
	w.html.WriteString("<pre><code" + class + ">" + html.EscapeString(code) + "</code></pre>\n")
	return strings.TrimSuffix(code, "\n")
}

func (w *writer) list(n *ast.List) string {
	tag, start := "ul", ""
	if n.IsOrdered() {
		if tag = "ol"; n.Start != 1 {
			start = fmt.Sprintf(` start="%d"`, n.Start)
		}
	}
	return w.element(tag, start, func() string {
		var items []string
		for item := n.FirstChild(); item != nil; item = item.NextSibling() {
			marker := "- "
			if n.IsOrdered() {
				marker = fmt.Sprintf("%d. ", n.Start+len(items))
			}
			items = append(items, marker+indent(w.container("li", item, "\n"), "  "))
		}
		return strings.Join(items, "\n")
	})
}

func (w *writer) cell(n *gfm.TableCell) string {
	tag, align := "td", ""
	if _, heads := n.Parent().(*gfm.TableHeader); heads {
		tag = "th"
	}
	if n.Alignment != gfm.AlignNone {
		align = ` align="` + n.Alignment.String() + `"`
	}
	return w.element(tag, align, func() string { return w.inlines(n) })
}

func indent(text, by string) string { return strings.ReplaceAll(text, "\n", "\n"+by) }
