package mask

import (
	"slices"
	"strings"

	"porta/internal/secrets"
)

// Secrets returns text without its secrets: the known ones, and whatever looks like one.
// It is for text that must stay useful, so personal data is left as it is.
func Secrets(text string, known ...string) string {
	s := newScan(text)
	defer s.release()
	s.findSecrets()
	s.findLabelled()
	for _, match := range secrets.Find("", []byte(text)) {
		s.markBytes(Secret, match.Start, match.End)
	}
	for _, value := range known {
		at := 0
		for before := range strings.SplitSeq(text, value) {
			if at += len(before) + len(value); at <= len(text) {
				s.markBytes(Secret, at-len(value), at)
			}
		}
	}
	var masked strings.Builder
	at := 0
	for _, span := range merge(slices.DeleteFunc(s.found, func(span Span) bool { return span.Kind != Secret })) {
		masked.WriteString(text[at:span.Start] + "[" + string(Secret) + "]")
		at = span.End
	}
	return masked.String() + text[at:]
}
