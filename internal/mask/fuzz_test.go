package mask_test

import (
	"strings"
	"testing"

	"porta/internal/mask"
)

// FuzzKnown holds that a known value is masked whatever stands around it, and wherever the excerpt ends.
func FuzzKnown(f *testing.F) {
	f.Add(`{"cpf":"529.982.247-25","note":"call +55 11 91234-5678 or\u0020`, `%40example.com, 12 Oak Lane"}`, uint16(70))
	const value = "Zyxwq Vutsr"
	known := mask.Know(value)
	f.Fuzz(func(t *testing.T, before, after string, cut uint16) {
		text, end := before+" "+value+" "+after, 0
		for _, span := range known.Find(text) {
			if span.Start < end || span.End <= span.Start || span.End > len(text) {
				t.Fatalf("the span %v follows one that ends at %d", span, end)
			}
			end = span.End
		}
		if got := known.Excerpt(text, int(cut)); strings.Count(got, value[:4]) > strings.Count(before+" "+after, value[:4]) {
			t.Fatalf("the excerpt is %q", got)
		}
	})
}
