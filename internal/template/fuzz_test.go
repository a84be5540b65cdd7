package template_test

import (
	"strings"
	"testing"

	"porta/internal/template"
)

// FuzzFill holds that only placeholders are replaced, each once, and that a value is never read as a template.
func FuzzFill(f *testing.F) {
	f.Add(`{"to": {args.to}} {{caller.account}} {args.`, "{args.to}")
	f.Fuzz(func(t *testing.T, text, value string) {
		const mark = "\x00"
		source := template.Template(strings.ReplaceAll(text, mark, ""))
		if same := source.Fill(template.Placeholder.String); same != string(source) {
			t.Fatalf("filled with its own placeholders, it is %q", same)
		}
		marked := source.Fill(func(template.Placeholder) string { return mark })
		if strings.Count(marked, mark) != len(source.Placeholders()) || template.Template(marked).Placeholders() != nil {
			t.Fatalf("its placeholders %q were filled as %q", source.Placeholders(), marked)
		}
		if filled := source.Fill(func(template.Placeholder) string { return value }); filled != strings.ReplaceAll(marked, mark, value) {
			t.Fatalf("the value changed what stands around it: %q", filled)
		}
	})
}
