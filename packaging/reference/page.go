package reference

import (
	"bytes"
	"fmt"
)

const introduction = `<!-- Generated from internal/config by: go test ./packaging/reference -update -->

# Every key of porta.toml

[porta.toml](configuration.md) says which page explains each table, and how to have an editor check the file.

| Type | Written |
|---|---|
| duration, size, count | "90s", "2h" or "7d"; "512MiB" or "4GB"; a whole number above zero. "none" lifts the limit |
| span, rate | "hour", "day", "week", "month" or a duration; a count in a span, as "3/day" or "100/15m", or "none" |
| host, route | "docs.example.com", "*.example.com" or "127.0.0.1:5432"; a method and a path, as "GET /repos/acme/**" |
| template | text with placeholders, as "{args.to}" |
`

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
