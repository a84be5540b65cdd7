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
	for _, match := range append(secrets.Find("", []byte(text)), secrets.FindValues(text, known...)...) {
		s.markBytes(Secret, match.Start, match.End)
	}
	var masked strings.Builder
	at := 0
	for _, span := range merge(slices.DeleteFunc(s.found, func(span Span) bool { return span.Kind != Secret })) {
		masked.WriteString(text[at:span.Start] + "[" + string(Secret) + "]")
		at = span.End
	}
	return masked.String() + text[at:]
}
