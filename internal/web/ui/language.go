package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/policy"
	"porta/internal/render"
)

// The languages of the pages.
const (
	English    = string(policy.English)
	Portuguese = string(policy.Portuguese)
)

// languageKey names the parameter that chooses a language, and the cookie that keeps the choice.
const languageKey = "lang"

// Language returns the language that the person has chosen, or else the one that their browser prefers.
func Language(r *http.Request) string {
	wanted := []string{r.URL.Query().Get(languageKey)}
	if cookie, err := r.Cookie(languageKey); err == nil {
		wanted = append(wanted, cookie.Value)
	}
	for _, tag := range append(wanted, strings.Split(r.Header.Get("Accept-Language"), ",")...) {
		tag, _, _ = strings.Cut(tag, ";")
		if language, err := policy.ParseLanguage(strings.TrimSpace(tag)); err == nil {
			return string(language)
		}
	}
	return English
}

func rememberLanguage(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has(languageKey) {
		const year = 365 * 24 * 60 * 60
		http.SetCookie(w, &http.Cookie{Name: languageKey, Value: Language(r), Path: "/", MaxAge: year, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	}
}

// otherLanguage returns a link to the same page in the other language, or "" if a link cannot fetch it again.
func otherLanguage(r *http.Request) string {
	if r.Method != http.MethodGet {
		return ""
	}
	query := r.URL.Query()
	query.Set(languageKey, English)
	if Language(r) == English {
		query.Set(languageKey, Portuguese)
	}
	return "?" + query.Encode()
}

// Message is something to tell a person, in whichever language they read. As an error it is in English.
type Message struct {
	format string
	args   []any
}

// Own marks an argument of a Message as porta's own English, which is retold.
type Own string

// Msg returns a Message. Its format is a literal, which a file in pt-BR/ translates.
func Msg(format string, args ...any) Message { return Message{format, args} }

func (m Message) Error() string { return m.In(English) }

// In returns the message in a language, with its arguments made safe.
func (m Message) In(language string) string {
	format := m.format
	if language == Portuguese {
		format = cmp.Or(portuguese()[format], format)
	}
	args := slices.Clone(m.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Message:
			args[i] = arg.In(language)
		case Own:
			args[i] = render.Line(retell(language, string(arg)))
		case int, int64, float64:
		default:
			args[i] = render.Line(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, args...)
}

var portuguese = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	entries, _ := files.ReadDir(Portuguese) // A test holds that they are there, and parse.
	for _, entry := range entries {
		data, _ := files.ReadFile(Portuguese + "/" + entry.Name())
		_ = toml.Unmarshal(data, &all)
	}
	return all
})
