package reference

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A scalar is a type of single value: what the page calls it, and what the schema holds it to.
type scalar struct {
	name   string
	schema jsonschema.Schema
}

func text(name string) *scalar { return &scalar{name, jsonschema.Schema{Type: "string"}} }

func matching(name, pattern string) *scalar {
	return &scalar{name, jsonschema.Schema{Type: "string", Pattern: "^(" + pattern + ")$"}}
}

const (
	duration = `[0-9]+d|\+?([0-9.]+(ns|us|µs|μs|ms|s|m|h))+`
	span     = `s|second|m|min|minute|h|hour|d|day|week|month|` + duration
)

var scalars = map[string]*scalar{
	"string":            text("text"),
	"bool":              {"boolean", jsonschema.Schema{Type: "boolean"}},
	"int64":             {"integer", jsonschema.Schema{Type: "integer"}},
	"interface {}":      {name: "any value"},
	"config.Count":      {"count", jsonschema.Schema{Types: []string{"integer", "string"}, Minimum: new(1.0), Pattern: `^(none|[0-9_]+)$`}},
	"config.Duration":   matching("duration", "none|"+duration),
	"config.Lifetime":   matching("duration", "none|"+duration),
	"config.Size":       matching("size", `none|[0-9.]+ *[A-Za-z]+`),
	"config.Span":       matching("span", span),
	"config.Rate":       matching("rate", `none|[0-9_ ]+/ *(`+span+`)`),
	"config.URL":        matching("URL", `https?://.+`),
	"config.Endpoint":   matching("URL", `https?://.+`),
	"config.Database":   matching("URL", `postgres(ql)?:.+`),
	"config.Mailbox":    text("mail address"),
	"config.MailServer": text("host:port"),
	"config.Proxy":      text("IP address or range"),
	"route.Host":        text("host"),
	"route.Rule":        text("route"),
	"template.Template": text("template"),
}

// scalarOf returns nil for a type that is neither among scalars nor has constants.
func (s source) scalarOf(t reflect.Type) *scalar {
	choices := s.choices[t.String()]
	switch t.String() {
	case "config.Topic":
		choices = s.choices["audit.Topic"]
	case "config.Preset": // A tool's name stands for its registry's.
		choices = slices.Concat(choices, []any{"pnpm", "pip", "uv"})
	}
	if choices == nil {
		return scalars[t.String()]
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = fmt.Sprintf("`%s`", choice)
	}
	return &scalar{strings.Join(names, ", "), jsonschema.Schema{Type: "string", Enum: choices}}
}
