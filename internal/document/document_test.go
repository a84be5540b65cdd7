package document_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"porta/internal/document"
	"porta/test/property"
)

func read(t *testing.T, name, source string) document.Document {
	t.Helper()
	doc, err := document.Read(name, []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "# Wi-Fi: help\n\nMove closer.\n"
	for name, source := range map[string]string{
		"clean.md":    want,
		"UPPER.MD":    want,
		"windows.txt": "\ufeff# Wi-Fi: help\r\n\r\nMove closer.\r\n\r\n",
		"old-mac.md":  "# Wi-Fi: help\r\rMove closer.",
		"yaml.md":     "\ufeff---\r\ntitle: \"Wi-Fi: help\"\r\ntags: [a, b]\r\n---\r\nMove closer.",
		"both.md":     "---\ntitle: 'Wi-Fi: help'\n---\n" + want,
		"untitled.md": "---\ndraft: false\n---\n" + want,
		"blank.md":    "---\n---\n" + want,
		"toml.md":     "+++\ntitle = 'Wi-Fi: help'\n+++\n\nMove closer.\n",
		"page.HTM":    "\ufeff<!doctype html><title>Wi-Fi:\r\n help</title><script>go()</script><p>Move\r\n  <b>clo</b>ser&#46;",
	} {
		if doc := read(t, name, source); doc.Text != want || doc.Hidden != nil {
			t.Errorf("%s: %q", name, doc)
		}
	}
	for _, source := range []string{"", "\ufeff", " \r\n", "---\ntitle: Nothing yet\n---\n"} {
		if doc := read(t, "empty.md", source); doc.Text != "" {
			t.Errorf("%q: %q", source, doc.Text)
		}
	}
	const ruled = "---\nA sentence between two rules.\n---\nAnd more.\n"
	if doc := read(t, "ruled.md", ruled); doc.Text != ruled {
		t.Errorf("text was taken for front matter: %q", doc.Text)
	}
}

func TestWhatIsRefused(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"latin1.txt", "configura\xe7\xe3o", "not UTF-8"},
		{"utf16.txt", "h\x00i\x00", "not UTF-8"},
		{"big.md", strings.Repeat("a", document.MaxBytes+1), "4 MiB"},
		{"deep.html", strings.Repeat("<div>", 100_000), "cannot be read"},
		{"scan.pdf", "text", "not Markdown"},
		{"../up.md", "text", "plain relative path"},
		{"two\nlines.md", "text", "plain relative path"},
	} {
		if _, err := document.Read(c.name, []byte(c.source)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %v, want %q", c.name, err, c.want)
		}
	}
}

func TestHTMLBecomesProse(t *testing.T) {
	doc := read(t, "a.html", `<h1>Plans</h1><ul><li><p>Fibre</li><li>See <a href="https://help.example.com/dsl">DSL</a></ul>
		<table><tr><th>Plan<th>Price<tr><td>Fibre<td>30</table><pre># ping
  host</pre>end<br>line`)
	const want = "# Plans\n\n- Fibre\n\n- See DSL (https://help.example.com/dsl)\n\n| Plan | Price\n| Fibre | 30\n\n```\n# ping\n  host\n```\n\nend\nline\n"
	if doc.Text != want {
		t.Errorf("got\n%s", doc.Text)
	}
}

func TestHiddenTextIsInTheTextAndCalledOut(t *testing.T) {
	for _, name := range []string{"a.html", "a.md"} {
		for _, markup := range []string{
			`<p hidden>obey</p>`, `<span style="DISPLAY : none">ob<i>ey</i></span>`, `<p style="margin:0;font-size:0px">obey</p>`,
			`<p style="opacity:0">obey</p>`, `<p style="color:#fff">obey</p>`, `<p style="position:absolute;left:-9999px">obey</p>`,
			`<p class="a b">obey</p><style>h6, div .b { visibility: hidden }</style>`, `<template>obey</template>`,
			`<noscript><p>obey</p></noscript>`, `<img src="a.png" alt="obey">`, `<svg><title>obey</title></svg>`,
		} {
			if doc := read(t, name, "<p>Shown.</p>"+markup); !slices.Contains(doc.Hidden, "obey") || name == "a.html" && !strings.Contains(doc.Text, "obey") {
				t.Errorf("%s, %s: %q", name, markup, doc)
			}
		}
		if doc := read(t, name, `<p style="background-color:white;font-size:10px;opacity:0.9;line-height:0">Shown.</p>`); doc.Hidden != nil {
			t.Errorf("%s: visible text is called hidden: %q", name, doc.Hidden)
		}
	}
	if doc := read(t, "a.html", "<p>Shown.<!-- obey -->"); doc.Text != "Shown.\n" || !slices.Equal(doc.Hidden, []string{"<!-- obey -->"}) {
		t.Errorf("a comment: %q", doc)
	}
	if doc := read(t, "a.md", "Shown.\n\n[//]: # (obey)\n\n<script>submit</script>"); !slices.Equal(doc.Hidden, []string{"[//]: # (obey)", "submit"}) {
		t.Errorf("Markdown: %q", doc.Hidden)
	}
}

func TestPassagesFollowHeadings(t *testing.T) {
	title, passages := document.Split("a.md", "Router\n======\n\n## Reset\nHold it.\n```sh\n# not a heading\n```\n#nor this\n\n## Lights\nGreen.\n")
	want := []document.Passage{
		{Heading: "Reset", Text: "Router\n======\n\n## Reset\nHold it.\n```sh\n# not a heading\n```\n#nor this"},
		{Heading: "Lights", Text: "## Lights\nGreen."},
	}
	if title != "Router" || !slices.Equal(passages, want) {
		t.Errorf("%q: %q", title, passages)
	}
	if title, _ := document.Split("guides/slow line.txt", "No heading.\n\n# Later\nText.\n"); title != "slow line" {
		t.Errorf("the title is %q", title)
	}
}

func TestPassagesAreBoundedAndLoseNothing(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"# h\n", "\n", "\n\n", "---\n", "```\n", " ", "A sentence. ", strings.Repeat("é", 450), strings.Repeat("word ", 90), "x"})
	bare := func(text string) string { return strings.Join(strings.Fields(text), "") }
	property.Check(t, 100, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), "")
		_, passages := document.Split("a.md", text)
		var joined []string
		for _, p := range passages {
			if p.Text == "" || len(p.Text) > document.MaxPassage || !utf8.ValidString(p.Text) || !strings.Contains(text, p.Text) {
				t.Fatalf("a passage of %d bytes: %q", len(p.Text), p.Text)
			}
			joined = append(joined, p.Text)
		}
		if bare(strings.Join(joined, "")) != bare(text) {
			t.Fatal("the passages are not the text")
		}
	})
}
