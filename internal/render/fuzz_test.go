package render_test

import (
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"porta/internal/render"
)

// FuzzText holds that all of any text comes out visible, and that no line of a quotation escapes its mark.
func FuzzText(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u202e\xff\U000e0041\n\n\xe2\x80")
	f.Fuzz(func(t *testing.T, text string) {
		safe := render.Text(text)
		if !utf8.ValidString(safe) || len(safe) < len(text) || strings.ContainsFunc(render.Line(text), func(r rune) bool { return !render.Visible(r) }) {
			t.Fatalf("it is shown as %q", safe)
		}
		var got, want strings.Builder
		for line := range strings.Lines(safe) {
			want.WriteString("| " + strings.TrimSuffix(line, "\n") + "\n")
		}
		if err := render.Quote(&got, "| ", iotest.OneByteReader(strings.NewReader(text))); err != nil || got.String() != want.String() {
			t.Fatalf("it is quoted as %q, %v", &got, err)
		}
	})
}
