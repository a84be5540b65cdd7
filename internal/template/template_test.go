package template_test

import (
	"testing"

	"porta/internal/template"
)

func TestFill(t *testing.T) {
	values := map[string]string{"a": "{args.b}", "b": "2"}
	for in, want := range map[template.Template]string{
		"":                        "",
		"{args.a}{args.b}!":       "{args.b}2!",
		`{"n": {args.b}} ${HOME}`: `{"n": 2} ${HOME}`,
	} {
		if got := in.Fill(func(p template.Placeholder) string { return values[p.Name] }); got != want {
			t.Errorf("%q gave %q, want %q", in, got, want)
		}
	}
}
