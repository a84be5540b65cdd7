package render_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"porta/internal/render"
	"porta/test/property"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"plain\tação 日本\n":       "plain\tação 日本\n",
		"safe\rharm":             `safe\rharm`,
		"\x1b[2J\x00\x7f":        `\x1b[2J\x00\x7f`,
		"a\u202eb\u200bc\u00a0":  `a\u202eb\u200bc\u00a0`,
		"\u009b\u2028\u3164":     `\u009b\u2028\u3164`,
		"\ufe0f\U000e0041\u2800": `\ufe0f\U000e0041\u2800`,
		"caf\xe9":                `caf\xe9`,
	} {
		if got := render.Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestExcerpt(t *testing.T) {
	for in, want := range map[string]string{"é\nb": `é\nb`, "éééé": "ééé…", "": ""} {
		if got := render.Excerpt(in, 3); got != want {
			t.Errorf("Excerpt(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestQuoteIsTextWithEveryLineMarked(t *testing.T) {
	property.Check(t, 100, func(t *rapid.T) {
		in := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + "."
		var out bytes.Buffer
		if err := render.Quote(&out, "> ", iotest.OneByteReader(strings.NewReader(in))); err != nil {
			t.Fatal(err)
		}
		got := out.String()
		if want := "> " + strings.ReplaceAll(render.Text(in), "\n", "\n> ") + "\n"; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		obeyed := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, obeyed) {
			t.Fatalf("unsafe output %q", got)
		}
	})
}
