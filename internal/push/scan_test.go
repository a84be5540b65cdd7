package push

import (
	"slices"
	"strings"
	"testing"
)

func TestPatchScanner(t *testing.T) {
	// Written in pieces, so that this file does not look as if it held secrets.
	const (
		token = "ghp" + "_" + "k3Jd8sLq0ZxVb7Nm2WcRt5YhUe9PaGf4Oi1B"
		pem   = "PRIVATE" + " KEY-----\n"
		body  = "MC4CAQAwBQYDK2VwBCIEIJ+DYvh6SEqVTm50DFtMDoQikTmiCqirVv9mWG9qfSnF"
		start = "commit c1\ntree t\n\n    Subject\n\ndiff --git a/f b/f\n--- a/f\n"
	)
	for name, c := range map[string]struct{ patch, want string }{
		"added":             {"+++ b/f\n@@ -7,2 +7,2 @@\n a\n-b\n+" + token + "\n", "(github-pat) in commit c1, f:8"},
		"removed":           {"+++ b/f\n@@ -1 +1 @@\n-" + token + "\n+b\n", ""},
		"only near":         {"+++ b/f\n@@ -1 +1,2 @@\n " + token + "\n+b\n", ""},
		"like a header":     {"+++ b/f\n@@ -0,0 +1,2 @@\n+++ b/other\n+" + token + "\n", "(github-pat) in commit c1, f:2"},
		"in a quoted path":  {`+++ "b/a\"b"` + "\n@@ -0,0 +1 @@\n+" + token + "\n", `(github-pat) in commit c1, a"b:1`},
		"far along a line":  {"+++ b/f\n@@ -0,0 +1 @@\n+" + strings.Repeat("-", 1<<20) + token + "\n", "(github-pat) in commit c1, f:1"},
		"a key replaced":    {"+++ b/f\n@@ -1,3 +1,3 @@\n -----BEGIN " + pem + "-old\n+" + body + "\n -----END " + pem, "(private-key) in commit c1, f:1"},
		"in a later commit": {"+++ b/f\n@@ -0,0 +1 @@\n+a\n\ncommit c2 (from c1)\ntree t\n\n    " + token + "\n", "(github-pat) in commit c2, its message:1"},
	} {
		var got []string
		found := newFindings(func(warning string) { got = append(got, strings.TrimPrefix(warning, "possible secret ")) })
		if err := (&patchScanner{found: found}).read(strings.NewReader(start + c.patch)); err != nil {
			t.Fatal(err)
		}
		if want := slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" }); !slices.Equal(got, want) {
			t.Errorf("%s: warned of %q, want %q", name, got, want)
		}
	}
}
