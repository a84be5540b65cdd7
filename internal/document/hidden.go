package document

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/html"
)

// Finding hidden text only draws the eye: whatever is missed here still stands in the text that is approved.
var (
	hidingStyle = lazily(`(?i)(^|[;{\s])(display\s*:\s*none|visibility\s*:\s*(hidden|collapse)|color\s*:\s*(transparent|white|#fff(fff)?\b)` +
		`|clip(-path)?\s*:|(left|top|text-indent)\s*:\s*-\d{3}|transform\s*:\s*scale\(0\)` +
		`|(opacity|font-size|(max-)?(height|width))\s*:\s*(0*\.?0+|1px)[a-z%]*\s*($|[;!]))`)
	styleRule       = lazily(`([^{}]+)\{([^{}]*)\}`)
	selectorEnd     = lazily(`([.#]?[\w-]+)\s*(,|$)`)
	markdownComment = lazily(`(?m)^ {0,3}\[[^\]\n]*\]:[ \t]*(#|<>)[ \t]+\S.*`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func hiddenInMarkdown(source string) (hidden []string) {
	if strings.Contains(source, "]:") {
		hidden = markdownComment().FindAllString(source, -1)
	}
	if !strings.Contains(source, "<") {
		return hidden
	}
	root, err := parseHTML(source)
	if err != nil {
		return append(hidden, "(its tags nest too deeply to tell what they hide)")
	}
	return append(hidden, hiddenIn(root, true)...)
}

// hiddenIn returns the comments of a page, and the text of each element that a browser may not show.
func hiddenIn(root *html.Node, withCode bool) (hidden []string) {
	selectors := hidingSelectors(root)
	var visit func(n *html.Node, reported bool)
	visit = func(n *html.Node, reported bool) {
		switch {
		case n.Type == html.CommentNode && strings.TrimSpace(n.Data) != "":
			hidden = append(hidden, "<!--"+n.Data+"-->")
		case n.Type == html.ElementNode && !reported && isHidden(n, selectors):
			part := prose{withCode: withCode}
			part.write(n)
			if reported = true; part.text.Len() > 0 {
				hidden = append(hidden, strings.TrimSpace(part.text.String()))
			}
		}
		for child := range n.ChildNodes() {
			visit(child, reported)
		}
	}
	visit(root, false)
	return hidden
}

// hidingSelectors returns the tags, .classes and #ids that the page's own style sheets hide.
func hidingSelectors(root *html.Node) map[string]bool {
	selectors := map[string]bool{}
	for n := range root.Descendants() {
		if n.Type != html.TextNode || n.Parent.Data != "style" {
			continue
		}
		for _, rule := range styleRule().FindAllStringSubmatch(n.Data, -1) {
			if hidingStyle().MatchString(rule[2]) {
				for _, end := range selectorEnd().FindAllStringSubmatch(rule[1], -1) {
					selectors[end[1]] = true
				}
			}
		}
	}
	return selectors
}

func isHidden(n *html.Node, selectors map[string]bool) bool {
	switch n.Data {
	case "script", "style", "template", "noscript", "noframes", "noembed", "iframe", "object", "canvas", "video", "audio",
		"dialog", "datalist", "desc", "img":
		return true
	case "title":
		return n.Namespace != ""
	}
	return selectors[n.Data] || slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
		switch a.Key {
		case "style":
			return hidingStyle().MatchString(a.Val)
		case "id":
			return selectors["#"+a.Val]
		case "class":
			return slices.ContainsFunc(strings.Fields(a.Val), func(class string) bool {
				return selectors["."+class] || slices.Contains([]string{"hidden", "invisible", "sr-only", "visually-hidden", "d-none"}, class)
			})
		}
		return a.Key == "hidden"
	})
}
