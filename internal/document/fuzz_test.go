package document_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"porta/internal/document"
)

// FuzzRead holds that a document's passages are the text that was approved, no more and no less.
func FuzzRead(f *testing.F) {
	f.Add("---\ntitle: T\n---\n# A\n\n```\n# b\n```\nC\n===\n<!-- d -->", false)
	f.Add(`<title>T</title><h1>A</h1><table><tr><td>b<p style="display:none">c</table><pre> d</pre><ol><li><a href=x>e`, true)
	f.Fuzz(func(t *testing.T, source string, isHTML bool) {
		name := map[bool]string{false: "a.md", true: "a.html"}[isHTML]
		d, err := document.Read(name, []byte(source))
		if err != nil {
			return
		}
		rest := d.Text
		_, passages := document.Split(name, d.Text)
		for _, p := range passages {
			var follows bool
			if rest, follows = strings.CutPrefix(strings.TrimSpace(rest), p.Text); !follows || len(p.Text) > document.MaxPassage || !utf8.ValidString(p.Text) {
				t.Fatalf("%q has the passage %q", d.Text, p.Text)
			}
		}
		if strings.TrimSpace(rest) != "" {
			t.Fatalf("%q is in no passage", rest)
		}
	})
}
