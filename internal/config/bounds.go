package config

import (
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"

	"porta/internal/hint"
)

// Decoding compares each key with those before it, and finding a fault's line spells out each key whole.
const (
	maxEntries = 20_000
	// maxKey is in bytes, with the key's table, its dots, and an index for each list around it. So it bounds depth too.
	maxKey = 1 << 10
)

// checkBounds leaves a fault of syntax to the decoder.
func checkBounds(text []byte) error {
	var (
		parser unstable.Parser
		m      measure
		table  int
	)
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			m.value(expression, table)
		} else {
			table = m.key(expression, 0)
		}
		var err error
		switch {
		case m.longest > maxKey:
			err = hint.With(fmt.Errorf("a key is over %d bytes, with its table", maxKey), "use shorter names, or nest less deeply")
		case m.entries > maxEntries:
			err = hint.With(fmt.Errorf("the file has more than %d keys and items of lists", maxEntries), "give each assistant a folder and a porta.toml of its own")
		default:
			continue
		}
		first := expression.Key()
		first.Next()
		return &Error{Line: parser.Shape(first.Node().Raw).Start.Line, Err: err}
	}
	return nil
}

type measure struct{ entries, longest int }

// key returns the length of a node's key, which continues one of the given length.
func (m *measure) key(node *unstable.Node, length int) int {
	for parts := node.Key(); parts.Next(); m.entries++ {
		length += len(parts.Node().Data) + len(".")
	}
	m.longest = max(m.longest, length)
	return length
}

func (m *measure) value(node *unstable.Node, length int) {
	if node.Kind == unstable.KeyValue {
		m.value(node.Value(), m.key(node, length))
		return
	}
	if node.Kind == unstable.Array {
		length += len("[1]")
		m.longest = max(m.longest, length)
	}
	for items := node.Children(); items.Next(); {
		if node.Kind == unstable.Array {
			m.entries++
		}
		m.value(items.Node(), length)
	}
}
