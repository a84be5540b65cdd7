package upstream

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"
)

// Diff returns the change as a unified diff. It holds the server's own words.
func (c Change) Diff() string {
	return string(diff.Diff("pinned", indented(c.Pinned), "current", indented(c.Current)))
}

func indented(definition []byte) []byte {
	value := jsontext.Value(bytes.Clone(definition))
	_ = value.Indent() // It was formatted before it was pinned.
	return append(value, '\n')
}
