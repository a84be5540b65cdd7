package egress

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

// FuzzScrub holds that no spelling of a secret passes in a stream, wherever it stands and wherever the stream is cut.
func FuzzScrub(f *testing.F) {
	f.Add("sk-live/4f9a+77c1", "Bearer ", "\n", uint8(0), uint8(9))
	f.Add("abababababab", "abab", "ab", uint8(5), uint8(3))
	f.Fuzz(func(t *testing.T, secret, before, after string, spelling, cut uint8) {
		if len(secret) < shortestSecret || strings.Contains(secret, "*") { // Which is what a secret is overwritten with.
			return
		}
		forms := spellings(secret)
		text := before + forms[int(spelling)%len(forms)] + after
		at := int(cut) % len(text)
		var out bytes.Buffer
		err := newScrubber([]string{secret}).copy(&out, io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:])), make([]byte, 32))
		if err != nil || out.Len() != len(text) {
			t.Fatalf("%q became %q, %v", text, &out, err)
		}
		for _, form := range forms {
			if strings.Contains(out.String(), form) {
				t.Fatalf("%q is still in %q", form, &out)
			}
		}
	})
}
