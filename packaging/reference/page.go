package reference

import (
	"bytes"
	_ "embed"
	"fmt"
)

//go:embed introduction.md
var introduction string

// Page returns the reference, in Markdown.
func (f File) Page() []byte {
	page := bytes.NewBufferString(introduction)
	for _, k := range f.keys {
		path, keys := k.within(k.name)
		if k.list != nil {
			path = "[" + k.name + "]"
		}
		fmt.Fprintf(page, "\n## `[%s]`\n\n%s\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", path, k.meaning)
		writeRows(page, "", keys)
	}
	return page.Bytes()
}

func writeRows(page *bytes.Buffer, prefix string, keys []key) {
	for _, k := range keys {
		preset := ""
		if k.preset != nil {
			preset = fmt.Sprintf("`%#v`", k.preset)
		}
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", prefix+k.name, k.kind(), preset, k.meaning)
		path, inner := k.within(prefix + k.name)
		writeRows(page, path+".", inner)
	}
}

// within returns the keys of the tables in a value, and the path to them from the value's own.
func (s shape) within(path string) (string, []key) {
	switch {
	case s.list != nil:
		return s.list.within(path + "[]")
	case s.byName != nil:
		return s.byName.within(path + ".NAME")
	}
	return path, s.keys
}

func (s shape) kind() string {
	switch {
	case s.scalar != nil:
		return s.scalar.name
	case s.list != nil:
		return "list: " + s.list.kind()
	case s.byName != nil:
		return "by name: " + s.byName.kind()
	}
	return "table"
}
