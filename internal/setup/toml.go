package setup

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"porta/internal/route"
)

// withHost returns a valid porta.toml with host added to [network] read. It only
// inserts, so comments, line endings and layout stay as they are.
func withHost(text []byte, host route.Host) ([]byte, error) {
	body := bytes.TrimPrefix(text, []byte("\ufeff"))
	e := editor{text: body, entry: strconv.Quote(host.String()), newline: newlineOf(text)}
	edited, err := e.edit()
	return append(slices.Clip(text[:len(text)-len(body)]), edited...), err
}

func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// endParagraph returns a copy of text that ends in an empty line, unless it is empty.
func endParagraph(text []byte, newline string) []byte {
	text = slices.Clone(text)
	for len(text) > 0 && !bytes.HasSuffix(text, []byte(newline+newline)) {
		text = append(text, newline...)
	}
	return text
}

// Append returns text with tables after it, in its own line endings.
func Append(text []byte, tables string) []byte {
	if tables == "" {
		return text
	}
	newline := newlineOf(text)
	return append(endParagraph(text, newline), strings.ReplaceAll(tables, "\n", newline)...)
}

type editor struct {
	text           []byte
	entry, newline string
}

// edit finds the list under each of TOML's spellings, or else the place for it.
func (e editor) edit() ([]byte, error) {
	pair := "read = [" + e.entry + "]"
	var withoutList []byte
	var parser unstable.Parser
	parser.Reset(e.text)
	for table := ""; parser.NextExpression(); {
		node := parser.Expression()
		key, keyEnd := keyOf(node)
		switch {
		case node.Kind != unstable.KeyValue:
			if table = key + "."; key == "network" {
				withoutList = e.lineAfter(keyEnd, pair)
			}
		case table+key == "network.read":
			return e.extend(node), nil
		case table+key == "network": // network = { ... }
			for inner := node.Value().Children(); inner.Next(); {
				if key, _ := keyOf(inner.Node()); key == "read" {
					return e.extend(inner.Node()), nil
				}
			}
			if node.Value().Child() != nil {
				pair += ","
			}
			return e.insert(end(node.Value()), " "+pair), nil
		case table == "" && strings.HasPrefix(key, "network."):
			withoutList = e.lineAfter(end(node), "network."+pair)
		}
	}
	if err := parser.Error(); err != nil {
		return nil, err
	}
	if withoutList != nil {
		return withoutList, nil
	}
	return fmt.Appendf(endParagraph(e.text, e.newline), "[network]%[1]s%[2]s%[1]s", e.newline, pair), nil
}

// extend adds the entry to the list that is pair's value, laid out like its last.
func (e editor) extend(pair *unstable.Node) []byte {
	var last *unstable.Node
	for items := pair.Value().Children(); items.Next(); {
		last = items.Node()
	}
	_, keyEnd := keyOf(pair)
	if last == nil {
		return e.insert(keyEnd+bytes.IndexByte(e.text[keyEnd:], '[')+1, e.entry)
	}
	start, closing := int(last.Raw.Offset), end(pair)-1
	if e.lineStart(start) < keyEnd || e.lineEnd(start) > closing {
		return e.insert(end(last), ", "+e.entry)
	}
	for line := range bytes.Lines(e.text[end(last):closing]) {
		if code, _, _ := bytes.Cut(line, []byte("#")); bytes.ContainsRune(code, ',') {
			return e.lineAfter(end(last)+bytes.IndexByte(e.text[end(last):], ','), e.entry+",")
		}
	}
	e.text = e.lineAfter(start, e.entry)
	return e.insert(end(last), ",")
}

// lineAfter adds a line below the one that holds offset, indented like it.
func (e editor) lineAfter(offset int, line string) []byte {
	above := e.text[e.lineStart(offset):]
	indent := above[:len(above)-len(bytes.TrimLeft(above, " \t"))]
	return e.insert(e.lineEnd(offset), e.newline+string(indent)+line)
}

func (e editor) lineStart(offset int) int { return bytes.LastIndexByte(e.text[:offset], '\n') + 1 }

func (e editor) lineEnd(offset int) int {
	if i := bytes.IndexAny(e.text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(e.text)
}

func (e editor) insert(offset int, text string) []byte {
	return slices.Concat(e.text[:offset], []byte(text), e.text[offset:])
}

// keyOf returns the dotted key of a table or a pair, and where it ends.
func keyOf(node *unstable.Node) (key string, keyEnd int) {
	var parts []string
	for part := node.Key(); part.Next(); {
		parts, keyEnd = append(parts, string(part.Node().Data)), end(part.Node())
	}
	return strings.Join(parts, "."), keyEnd
}

func end(node *unstable.Node) int { return int(node.Raw.Offset + node.Raw.Length) }
