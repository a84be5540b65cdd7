package reply

import "testing"

// FuzzRender holds that no reply runs a script, or leads to a host that is not listed.
func FuzzRender(f *testing.F) {
	for _, link := range unlisted[:4] {
		f.Add("> [a](" + link + ") ![b][c] <" + link + "> *https://help.example.com/x*\n\n[c]: " + link)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		if r, err := Render(markdown, help); err == nil && harm(r) != nil {
			t.Fatal(harm(r))
		}
	})
}
