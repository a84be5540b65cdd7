package ui

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

// porta freezes its own sentences in English, and a request's hash covers them. The file below
// has their shapes, with holes: {n} is a number, {} is carried over as it stands, and {own} is retold in turn.
const sentencesFile = "sentences." + Portuguese + ".toml"

// maxSentence bounds the text that is matched against the shapes.
const maxSentence = 4 << 10

type shape struct {
	english     *regexp.Regexp
	holes       []string
	translation []string // What stands between its holes, which are in the same order.
}

var hole = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{(n|own)?\}`) })

var shapes = sync.OnceValue(func() (all []shape) {
	var translations map[string]string
	data, _ := files.ReadFile(sentencesFile) // A test holds that it is there, and parses.
	_ = toml.Unmarshal(data, &translations)
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	patterns := strings.NewReplacer(`\{n\}`, `(\d+)`, `\{own\}`, `(.+?)`, `\{\}`, `(.+?)`)
	for _, english := range slices.SortedFunc(maps.Keys(translations), longestFirst) {
		all = append(all, shape{
			regexp.MustCompile("^" + patterns.Replace(regexp.QuoteMeta(english)) + "$"),
			hole().FindAllString(english, -1), hole().Split(translations[english], -1),
		})
	}
	return all
})

// retell returns one of porta's own sentences in a language, with all that it names. One of no known shape stays as it is.
func retell(language, sentence string) string {
	if language != Portuguese || len(sentence) > maxSentence {
		return sentence
	}
	for _, s := range shapes() {
		fillings := s.english.FindStringSubmatch(sentence)
		if fillings == nil {
			continue
		}
		var told strings.Builder
		for i, filling := range fillings[1:] {
			if s.holes[i] == "{own}" {
				filling = retell(language, filling)
			}
			told.WriteString(s.translation[i] + filling)
		}
		return told.String() + s.translation[len(s.holes)]
	}
	return sentence
}
