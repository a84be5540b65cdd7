package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func pagerAt(page int) *Pager {
	return NewPager(httptest.NewRequest(http.MethodGet, fmt.Sprint("/?page=", page), nil))
}

func TestEveryByteOfATextIsOnOnePage(t *testing.T) {
	for name, text := range map[string]string{
		"lines":         strings.Repeat("a line\n", 5000),
		"blank lines":   strings.Repeat("\n", 5000) + "the end",
		"one long line": "x" + strings.Repeat("ação 😀", 100_000),
	} {
		var whole strings.Builder
		pages := 1
		for page := 1; page <= pages; page++ {
			p := pagerAt(page)
			e, err := p.Text(strings.NewReader(text))
			pages = p.Pages()
			if err != nil || !e.Here || !utf8.ValidString(e.Text) || len(e.Text) > 300<<10 || e.Before != (page > 1) || e.After != (page < pages) {
				t.Fatalf("%s: page %d of %d has %d bytes: %v", name, page, pages, len(e.Text), err)
			}
			whole.WriteString(e.Text)
		}
		if whole.String() != text || pages < 3 {
			t.Errorf("%s: %d pages have %d bytes of %d", name, pages, whole.Len(), len(text))
		}
	}
}

func TestDiffIsNotMisledByWhatItHolds(t *testing.T) {
	const patch = `commit 1234
author Owner
diff --git a/header b/header

    Subject
    +not a change

diff --git a/f b/f
index 12..34 100644
--- a/f
+++ b/f
@@ -7,2 +7,3 @@ func
--- a/f
+++ b/f
+commit 5678
 same
\ No newline at end of file
diff --git a/g b/h
old mode 100644
--- a/elsewhere
index of things
+++ b/h
--- /dev/null
+++ /work/new
@@ -0,0 +1 @@
+text
--- /work/old
+++ /work/moved
`
	d, err := pagerAt(1).Diff(strings.NewReader(patch))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, b := range d.Blocks {
		got = append(got, fmt.Sprintf("[%s%s +%d -%d]", b.Commit, b.File, b.Added, b.Removed))
		for _, row := range slices.Concat(b.Header, b.Rows) {
			got = append(got, fmt.Sprintf("%s %d %d %s", row.Kind, row.Old, row.New, row.Text))
		}
	}
	const want = `[1234 +0 -0]
header 0 0 commit 1234
header 0 0 author Owner
header 0 0 diff --git a/header b/header
message 0 0 Subject
message 0 0 +not a change
[f +2 -1]
hunk 0 0 @@ -7,2 +7,3 @@ func
removed 7 0 --- a/f
added 0 7 +++ b/f
added 0 8 +commit 5678
same 8 9  same
note 0 0 \ No newline at end of file
[a/g b/h +0 -0]
note 0 0 old mode 100644
note 0 0 --- a/elsewhere
note 0 0 index of things
note 0 0 +++ b/h
[/work/new +1 -0]
note 0 0 --- /dev/null
hunk 0 0 @@ -0,0 +1 @@
added 0 1 +text
[/work/old +0 -0]
note 0 0 +++ /work/moved`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTypedEscapeCannotPassForARealOne(t *testing.T) {
	if got, want := string(visible("\\u202e \u202e<\xff\ufffd\r\n", "\n")), `\u202e <mark>\u202e</mark>&lt;<mark>\xff</mark>`+"\ufffd"+`<mark>\r</mark>`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
