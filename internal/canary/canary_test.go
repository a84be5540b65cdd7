package canary_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"porta/internal/canary"
	"porta/test/property"
)

func planted() (s canary.Set) {
	s.Add("internal", "Kestrel-7731-Onyx")
	s.Add("legal", "ação 𐐀 número 99")
	return s
}

func TestEverySpellingIsFound(t *testing.T) {
	for _, text := range []string{
		"the code is Kestrel-7731-Onyx.", "KESTREL 7731 ONYX", "k e s t r e l\n7 7 3 1\to n y x", "kes\u200btrel7731ónyx", "ｋｅｓｔｒｅｌ７７３１ｏｎｙｘ",
		`**Kestrel**\-7731\-_Onyx_`, `{"q":"\u004bestrel\n7731\tOnyx"}`, `"{\"q\":\"\\u004bestrel\\n7731 Onyx\"}"`,
		"&#75;estrel&nbsp;7731&#x2d;Onyx", "&amp;#75;estrel 7731 Onyx", "100% ?q=%4Bestrel%207731%2DOnyx", "Kes<b>trel</b> 7731 <!-- x -->Onyx",
		"[Kestrel](https://example.com) 7731 Onyx", `Kes\trel 7731 Onyx`, "<Kestrel 7731 Onyx>",
	} {
		if got := planted().Find(text); !slices.Equal(got, []string{"internal"}) {
			t.Errorf("%q: found %q", text, got)
		}
	}
	if got := planted().Find(`ACAO \ud801\udc28 numero 99, kestrel7731onyx`); !slices.Equal(got, []string{"internal", "legal"}) {
		t.Errorf("found %q, want both", got)
	}
}

func TestOtherTextIsNotFound(t *testing.T) {
	for _, text := range []string{"", "Kestrel 7731", "Kestrel 7732 Onyx", "a kestrel, 7731 times, on onyx", `\`, `\ud801`, `\ud801\u`, "%", "%4", "<", "]("} {
		if got := planted().Find(text); got != nil {
			t.Errorf("%q: found %q", text, got)
		}
	}
}

func TestEscapesMayBeMixed(t *testing.T) {
	property.Check(t, 100, func(t *rapid.T) {
		var text strings.Builder
		text.WriteString(rapid.String().Draw(t, "before") + " ")
		for _, r := range "Kestrel7731Onyx" {
			fmt.Fprintf(&text, rapid.SampledFrom([]string{"%c", "%c ", "*%c*", `\u%04x`, "&#%d;", "%%%02x"}).Draw(t, "spelling"), r)
		}
		quoted, _ := json.Marshal(text.String())
		if planted().Find(text.String()) == nil || planted().Find(string(quoted)) == nil {
			t.Fatalf("not found in %s", quoted)
		}
	})
}

func TestNoCanariesCostNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { canary.Set(nil).Find(`some \u0041 text`) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestShortCanaryIsRefusedUnquoted(t *testing.T) {
	if err := canary.Check("ab-cd-ef-g"); err == nil || strings.Contains(err.Error(), "ab-cd") {
		t.Errorf("got %v", err)
	}
	if err := canary.Check("ab-cd-ef-gh"); err != nil {
		t.Error(err)
	}
}
