package trace

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsWellFormedIsPassedOn(t *testing.T) {
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for given, want := range map[Context]Context{
		{parent, "a=1,b=2"}:                       {parent, "a=1,b=2"},
		{"cc" + parent[2:] + "-more", ""}:         {parent, ""},
		{parent, "a=1\r\nb: 2"}:                   {parent, ""},
		{parent, "a=" + strings.Repeat("1", 600)}: {parent, ""},
	} {
		if got := Parse(given.Parent, given.State); got != want {
			t.Errorf("%q: got %q", given, got)
		}
	}
	for _, malformed := range []string{
		"", parent + "-more", strings.ToUpper(parent), "ff" + parent[2:], strings.Replace(parent, "3577", "3 77", 1), strings.ReplaceAll(parent, "-", "a"),
		"00-" + strings.Repeat("0", 32) + parent[35:], parent[:36] + strings.Repeat("0", 16) + "-01",
	} {
		if got := Parse(malformed, "a=1"); got != (Context{}) {
			t.Errorf("%q: got %q", malformed, got)
		}
	}
}
