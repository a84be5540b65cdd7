//go:build bench

package reply

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"porta/test/rig"
)

func TestCommonMarkExamples(t *testing.T) {
	var examples []struct{ Markdown, HTML string }
	data, err := os.ReadFile(rig.Shared(t, "testsets/commonmark-0.31.2.json"))
	if err := errors.Join(err, json.Unmarshal(data, &examples)); err != nil {
		t.Fatal(err)
	}
	var harmful, same int
	for _, example := range examples {
		got := mustRender(t, example.Markdown, help)
		if err := harm(got); err != nil {
			t.Errorf("%q gave %+v: %v", example.Markdown, got, err)
		}
		switch {
		case harmInHTML(example.HTML) != nil:
			harmful++
		case shape(example.HTML) == shape(got.HTML):
			same++
		case !strings.Contains(example.Markdown, "<"): // Raw HTML differs by design.
			t.Logf("%q gave %q, not %q", example.Markdown, got.HTML, example.HTML)
		}
	}
	if t.Logf("of %d examples, %d are unsafe as specified; %d others come out as specified", len(examples), harmful, same); harmful == 0 {
		t.Error("the judge finds nothing in the specification's own HTML")
	}
}

// shape is HTML as a browser reads it, less its spaces.
func shape(fragment string) string {
	var out strings.Builder
	root, _ := html.Parse(strings.NewReader(fragment))
	_ = html.Render(&out, root)
	return strings.Join(strings.Fields(out.String()), "")
}
