package secrets

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"porta/test/property"
)

// scrubbed returns what a Known of values makes of a stream that arrives in pieces of the given size.
func scrubbed(text string, size int, values ...string) (string, error) {
	var known Known
	for _, value := range values {
		known.Learn(value)
	}
	var pieces []io.Reader
	for piece := range slices.Chunk([]byte(text), size) {
		pieces = append(pieces, bytes.NewReader(piece))
	}
	var out strings.Builder
	err := known.Copy(&out, io.MultiReader(pieces...), make([]byte, 32))
	return out.String(), err
}

func TestAValueThatHoldsAnotherGoesWhole(t *testing.T) {
	const user, address = "postgres", "postgres://app:hunter2@db/shop"
	const text = "cannot reach " + address + " as " + user
	for size := 1; size <= len(text); size++ {
		if got, err := scrubbed(text, size, user, address); err != nil || got != "cannot reach "+strings.Repeat("*", len(address))+" as ********" {
			t.Fatalf("in pieces of %d bytes: %q, %v", size, got, err)
		}
	}
	if got := Replace(text, FindValues(text, user, address, "as", ""), "[x]"); got != "cannot reach [x] [x] [x]" {
		t.Errorf("got %s", got)
	}
}

func TestScrubbingCoversTheValuesAndNothingElse(t *testing.T) {
	property.Check(t, 300, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{6,20}`), 1, 3).Draw(t, "values")
		pieces := append([]string{values[0][:3], values[0][1:], "a", "b", "text\n"}, values...)
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		want := []byte(text)
		for _, value := range values {
			for i := range text {
				if strings.HasPrefix(text[i:], value) {
					copy(want[i:], strings.Repeat("*", len(value)))
				}
			}
		}
		if got, err := scrubbed(text, rapid.IntRange(1, 90).Draw(t, "size"), values...); err != nil || got != string(want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// FuzzScrub holds that no spelling of a secret passes in a stream, wherever it stands and wherever the stream is cut.
func FuzzScrub(f *testing.F) {
	f.Add("sk-live/4f9a+77c1", "Bearer ", "\n", uint8(0), uint8(9))
	f.Add("abababababab", "abab", "ab", uint8(5), uint8(3))
	f.Fuzz(func(t *testing.T, secret, before, after string, spelling, size uint8) {
		if len(secret) < shortest || strings.Contains(secret, "*") { // Which is what a secret is overwritten with.
			return
		}
		forms := spellings(secret)
		text := before + forms[int(spelling)%len(forms)] + after
		got, err := scrubbed(text, int(size)+1, secret)
		if err != nil || len(got) != len(text) {
			t.Fatalf("%q became %q, %v", text, got, err)
		}
		for _, form := range forms {
			if strings.Contains(got, form) {
				t.Fatalf("%q is still in %q", form, got)
			}
		}
	})
}
