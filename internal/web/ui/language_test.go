package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

const literal = `("(?:[^"\\]|\\.)*")`

// messages returns every message in porta's templates and Go, with a file that has it.
func messages(t *testing.T) map[string]string {
	uses := map[string]*regexp.Regexp{
		".html": regexp.MustCompile(`(?:\{\{-? ?|\()(?:t ` + literal + `|n (?:\([^"]*\)|\S+) ` + literal + ` ` + literal + `)`),
		".go":   regexp.MustCompile(`\bMsg\(\s*` + literal),
	}
	found, internal := map[string]string{}, os.DirFS("../..")
	err := fs.WalkDir(internal, ".", func(name string, _ fs.DirEntry, err error) error {
		use := uses[path.Ext(name)]
		if err != nil || use == nil || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(internal, name)
		for _, match := range use.FindAllStringSubmatch(string(source), -1) {
			for _, quoted := range match[1:] {
				if message, err := strconv.Unquote(quoted); err == nil {
					found[message] = name
				}
			}
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d messages: %v", len(found), err)
	}
	return found
}

func TestEveryMessageIsTranslated(t *testing.T) {
	used, verbs := messages(t), regexp.MustCompile(`%[^a-z%]*[a-z%]`)
	for message, file := range used {
		if portuguese()[message] == "" {
			t.Errorf("%s: %q has no translation", file, message)
		}
	}
	names, _ := fs.Glob(files, Portuguese+"/*")
	for _, name := range names {
		var translations map[string]string
		data, _ := files.ReadFile(name)
		if err := toml.Unmarshal(data, &translations); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for message, translation := range translations {
			switch {
			case used[message] == "":
				t.Errorf("%s: nothing says %q", name, message)
			case translation != portuguese()[message]:
				t.Errorf("%s: another file translates %q otherwise", name, message)
			case !slices.Equal(verbs.FindAllString(message, -1), verbs.FindAllString(translation, -1)):
				t.Errorf("%s: %q does not take the arguments of %q", name, translation, message)
			}
		}
	}
}

func TestLanguage(t *testing.T) {
	for _, c := range []struct{ query, cookie, accepted, want string }{
		{"", "", "", English},
		{"", "", "pt-BR,pt;q=0.9,en;q=0.8", Portuguese},
		{"", "", "de, PT;q=0.5", Portuguese},
		{"", "", "en-GB,pt;q=0.5", English},
		{"", "pt-BR", "en", Portuguese},
		{"en", "pt-BR", "pt", English},
		{"xx", "", "pt", Portuguese},
	} {
		r := httptest.NewRequest(http.MethodGet, "/?lang="+c.query, nil)
		r.Header.Set("Accept-Language", c.accepted)
		r.AddCookie(&http.Cookie{Name: languageKey, Value: c.cookie})
		if got := Language(r); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
