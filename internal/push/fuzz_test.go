package push

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// FuzzPatch holds that nothing in a commit's message or a file's lines hides a secret added after it, or moves it to another place.
func FuzzPatch(f *testing.F) {
	f.Add("Add a file", "plain text")
	f.Add("commit \ndiff --git\n\n@@ ", "++ b/other\n@@ \n\\\ncommit ")
	f.Fuzz(func(t *testing.T, message, content string) {
		prefixed := func(prefix, text string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n" }
		lines := strings.Count(content, "\n") + 1
		patch := "commit abc\nAuthor: Owner\n\n" + prefixed("    ", message) + "\n" +
			fmt.Sprintf("diff --git a/first b/first\n+++ b/first\n@@ -0,0 +1,%d @@\n", lines) + prefixed("+", content) +
			"diff --git a/second b/second\n+++ b/second\n@@ -0,0 +1 @@\n+AKIA" + "Q3ZL7T2XW5RB6NDC\n"
		var warnings []string
		scanner := patchScanner{found: newFindings(func(w string) { warnings = append(warnings, w) })}
		err := scanner.read(strings.NewReader(patch))
		found := slices.ContainsFunc(warnings, func(w string) bool { return strings.HasSuffix(w, "in commit abc, second:1") })
		if err != nil || !found && scanner.found.more == 0 {
			t.Fatalf("the warnings are %q, %v", warnings, err)
		}
	})
}
