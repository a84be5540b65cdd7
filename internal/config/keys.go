package config

import (
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"

	"porta/internal/hint"
)

// maxKeys bounds the keys of a porta.toml, since decoding compares each with those before it.
const maxKeys = 20_000

// checkKeyCount counts each part of a dotted key or a heading. It leaves a fault of syntax to the decoder.
func checkKeyCount(text []byte) error {
	if len(text) < 2*maxKeys {
		return nil
	}
	var parser unstable.Parser
	parser.Reset(text)
	for keys := 0; parser.NextExpression(); {
		expression := parser.Expression()
		if keys += keysIn(expression); keys > maxKeys {
			first := expression.Key()
			first.Next()
			return &Error{
				Line: parser.Shape(first.Node().Raw).Start.Line,
				Err:  hint.With(fmt.Errorf("the file has more than %d keys", maxKeys), "give each assistant a folder and a porta.toml of its own"),
			}
		}
	}
	return nil
}

func keysIn(node *unstable.Node) (keys int) {
	if node.Kind == unstable.Key {
		return 1
	}
	for children := node.Children(); children.Next(); {
		keys += keysIn(children.Node())
	}
	return keys
}
