package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"porta/internal/hint"
)

// keyPart is one step of a key: a name (string) or a position in a list (int).
type keyPart any

func keyName(key []keyPart) string {
	var name strings.Builder
	for _, part := range key {
		if i, isIndex := part.(int); isIndex {
			fmt.Fprintf(&name, "[%d]", i+1)
		} else {
			fmt.Fprintf(&name, ".%s", part)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}

// lineIndex finds the line of a key in a document that is known to be TOML.
type lineIndex []byte

// line returns the line of key, or of the longest part of it that is written.
func (doc lineIndex) line(key []keyPart) int {
	var parser unstable.Parser
	ranges := map[string]unstable.Range{}
	note := func(key []keyPart, node *unstable.Node) {
		if _, seen := ranges[keyName(key)]; !seen && node.Raw.Length > 0 {
			ranges[keyName(key)] = node.Raw
		}
	}
	extend := func(key []keyPart, node *unstable.Node) []keyPart {
		for names := node.Key(); names.Next(); {
			key = child(key, string(names.Node().Data))
			note(key, names.Node())
		}
		return key
	}
	var visit func(key []keyPart, node *unstable.Node)
	visit = func(key []keyPart, node *unstable.Node) {
		if node.Kind == unstable.KeyValue {
			visit(extend(key, node), node.Value())
			return
		}
		note(key, node)
		for i, items := 0, node.Children(); items.Next(); i++ {
			if node.Kind == unstable.Array {
				visit(child(key, i), items.Node())
			} else {
				visit(key, items.Node())
			}
		}
	}

	var table []keyPart
	entries := map[string]int{}
	for parser.Reset(doc); parser.NextExpression(); {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table:
			table = extend(nil, node)
		case unstable.ArrayTable:
			list := extend(nil, node)
			table = child(list, entries[keyName(list)])
			entries[keyName(list)]++
			note(table, node.Child())
		default:
			visit(table, node)
		}
	}
	for ; len(key) > 0; key = key[:len(key)-1] {
		if at, ok := ranges[keyName(key)]; ok {
			return parser.Shape(at).Start.Line
		}
	}
	return 1
}

func child(key []keyPart, parts ...keyPart) []keyPart { return slices.Concat(key, parts) }

// Error is a fault in a porta.toml.
type Error struct {
	Line int
	Key  string // Empty for a fault of syntax.
	Err  error
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("%s:%d: %v", FileName, e.Line, e.Err)
	}
	return fmt.Sprintf("%s:%d: %s: %v", FileName, e.Line, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// fault places err at key. A hint that err already has is more exact than mend, and stays.
func (c *Config) fault(err error, mend string, key ...keyPart) error {
	if hint.Of(err) == "" {
		err = hint.With(err, "%s", mend)
	}
	return &Error{Line: c.lines.line(key), Key: keyName(key), Err: err}
}
