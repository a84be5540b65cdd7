package ui

import (
	"fmt"
	"html/template"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"porta/internal/render"
)

// Number returns n with its thousands set apart, as a language does it.
func Number(language string, n int64) string {
	if language == Portuguese {
		return strings.ReplaceAll(humanize.Comma(n), ",", ".")
	}
	return humanize.Comma(n)
}

// functions are what templates call.
func functions(language string) template.FuncMap {
	number := func(n any) string { return Number(language, reflect.ValueOf(n).Int()) }
	return template.FuncMap{
		// t translates a literal, or a Message.
		"t": func(message any, args ...any) string {
			if format, ok := message.(string); ok {
				return Message{format, args}.In(language)
			}
			return reflect.Indirect(reflect.ValueOf(message)).Interface().(Message).In(language)
		},
		// n says a count, in the singular or the plural.
		"n": func(count any, one, many string) string {
			if reflect.ValueOf(count).Int() == 1 {
				many = one
			}
			return strings.Replace(Message{many, []any{count}}.In(language), fmt.Sprint(count), number(count), 1)
		},
		"number": number,
		// text, line and plain show what an agent, a tool or a stranger wrote. plain is for a title or an attribute.
		"text":  func(s any) template.HTML { return visible(fmt.Sprintf("%s", s), "\n\t") },
		"line":  func(s any) template.HTML { return "<bdi>" + visible(fmt.Sprintf("%s", s), "") + "</bdi>" },
		"plain": func(s any) string { return render.Line(fmt.Sprintf("%s", s)) },
		// own shows a sentence that porta wrote in English, around values that it did not.
		"own": func(s string) template.HTML { return sentence(retell(language, s)) },
		// advice is own for a hint, in which backticks stand around a command.
		"advice": func(s string) template.HTML { return commands(retell(language, s)) },
		// The script rewrites when as "5 minutes ago", and at in the reader's time zone.
		"when": func(t time.Time) template.HTML { return instant(t, "relative") },
		"at":   func(t time.Time) template.HTML { return instant(t, "local") },
		"icon": func(name string) template.HTML {
			return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
		},
	}
}

// visible returns s as text in a page. What a reader would not see, but for the
// characters to keep, comes out as render's escape, marked so that typed text cannot pass for one.
func visible(s, keep string) template.HTML {
	var out strings.Builder
	shown := 0
	for i, r := range s {
		_, size := utf8.DecodeRuneInString(s[i:])
		broken := r == utf8.RuneError && size == 1
		if r >= ' ' && r <= '~' || strings.ContainsRune(keep, r) || !broken && render.Visible(r) {
			continue
		}
		out.WriteString(template.HTMLEscapeString(s[shown:i]) + "<mark>" + render.Line(s[i:i+size]) + "</mark>")
		shown = i + size
	}
	return template.HTML(out.String() + template.HTMLEscapeString(s[shown:]))
}

// sentence is visible for a sentence, whose addresses and ids it sets back so that its words stand out.
func sentence(s string) template.HTML {
	const shortestID = 12
	words := strings.Split(s, " ")
	for i, word := range words {
		token := strings.TrimRight(word, ".,")
		if words[i] = string(visible(word, "")); strings.Contains(token, "/") || len(token) >= shortestID && strings.Trim(token, "0123456789abcdef") == "" {
			words[i] = `<span class="token">` + words[i] + "</span>"
		}
	}
	return template.HTML(strings.Join(words, " "))
}

func commands(s string) (html template.HTML) {
	for i, part := range strings.Split(s, "`") {
		if i%2 == 1 {
			html += "<code>" + visible(part, "") + "</code>"
		} else {
			html += visible(part, "")
		}
	}
	return html
}

func instant(t time.Time, style string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time datetime="%s" data-style="%s">%s</time>`,
		t.UTC().Format(time.RFC3339), style, t.Local().Format("2006-01-02 15:04 MST")))
}
