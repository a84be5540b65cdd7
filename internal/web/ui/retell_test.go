package ui

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestRetell(t *testing.T) {
	for english, want := range map[string]string{
		"Run the tool file, outside the walls. It only reads.":           "Executar a ferramenta file, fora do isolamento. Ela apenas lê.",
		"Publish 2 documents in the collection files: 1 new, 1 edited.":  "Publicar 2 documentos na coleção files: 1 novo(s), 1 editado(s).",
		"Push a new tag at 12ab, with 3 commits and 1 LFS file, to url.": "Enviar uma nova tag em 12ab, com 3 commits e 1 arquivo LFS, para url.",
		"Reboot router R-1 now?": "Reboot router R-1 now?",
	} {
		if got := retell(Portuguese, english); got != want || retell(English, english) != english {
			t.Errorf("%q is retold as %q", english, got)
		}
	}
}

// A sentence that is reworded where porta writes it would silently stay in English.
func TestShapesAreThoseOfPortasSentences(t *testing.T) {
	var source strings.Builder
	internal := os.DirFS("../..")
	names, _ := fs.Glob(internal, "*/*.go")
	for _, name := range names {
		if text, _ := fs.ReadFile(internal, name); !strings.HasSuffix(name, "_test.go") {
			source.Write(text)
		}
	}
	var translations map[string]string
	data, _ := files.ReadFile(sentencesFile)
	if err := toml.Unmarshal(data, &translations); err != nil || len(translations) == 0 {
		t.Fatalf("%d shapes: %v", len(translations), err)
	}
	for english, translation := range translations {
		if !slices.Equal(hole().FindAllString(english, -1), hole().FindAllString(translation, -1)) {
			t.Errorf("%q does not have the holes of %q", translation, english)
		}
		// The shorter phrases, and a plural, may be put together as porta speaks.
		phrases := strings.FieldsFunc(hole().ReplaceAllString(english, "."), func(r rune) bool { return strings.ContainsRune(".,:;", r) })
		longest := slices.MaxFunc(phrases, func(a, b string) int { return len(a) - len(b) })
		if !strings.Contains(source.String(), strings.TrimSuffix(strings.TrimSpace(longest), "s")) {
			t.Errorf("porta no longer says %q, of %q", longest, english)
		}
	}
}
