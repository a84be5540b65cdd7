// Package template fills in the owner's text with placeholders such as
// {args.to}. Only a dotted name in braces is a placeholder, so JSON and shell
// braces need no escaping, and what is filled in is never read again.
package template

import (
	"regexp"
	"strings"
	"sync"
)

// Template is text with placeholders.
type Template string

// Placeholder is one {scope.name} in a template.
type Placeholder struct {
	Scope, Name string
	// Before is the template's text up to the opening brace.
	Before string
}

// Path returns the dotted name between the braces.
func (p Placeholder) Path() string { return p.Scope + "." + p.Name }

func (p Placeholder) String() string { return "{" + p.Path() + "}" }

var pattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{([A-Za-z_]\w*)\.([\w.-]+)\}`)
})

// Placeholders returns t's placeholders in order.
func (t Template) Placeholders() []Placeholder {
	text := string(t)
	var found []Placeholder
	for _, at := range pattern().FindAllStringSubmatchIndex(text, -1) {
		found = append(found, Placeholder{Scope: text[at[2]:at[3]], Name: text[at[4]:at[5]], Before: text[:at[0]]})
	}
	return found
}

// Fill returns t with each placeholder replaced by its value.
func (t Template) Fill(value func(Placeholder) string) string {
	var out strings.Builder
	done := 0
	for _, p := range t.Placeholders() {
		out.WriteString(p.Before[done:])
		out.WriteString(value(p))
		done = len(p.Before) + len(p.String())
	}
	out.WriteString(string(t[done:]))
	return out.String()
}
