package strictjson_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"porta/internal/strictjson"
	"porta/test/property"
)

func TestAnyStringIsReadAsTheLibraryReadsIt(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"a", "u", "é", "😀", `\"`, `\\`, `\/`, `\b`, `\f`, `\n`, `\r`, `\t`, `\u0000`, `\u00E9`, `\uffff`, `\ud83d\ude00`,
		`\ud83d`, `\ude00`, `\u12`, `\x`, `\`, "\xff", "\n",
	})
	property.Check(t, 3000, func(t *rapid.T) {
		quoted := `"` + strings.Join(rapid.SliceOfN(piece, 0, 5).Draw(t, "pieces"), "") + `"`
		want, invalid := jsontext.AppendUnquote(nil, quoted)
		got, err := strictjson.Parse([]byte(quoted))
		if (err == nil) != (invalid == nil) || err == nil && got != string(want) {
			t.Fatalf("%q: got %q, %v; want %q, %v", quoted, got, err, want, invalid)
		}
	})
}
