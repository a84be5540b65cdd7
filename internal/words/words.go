package words

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/portuguese"
	"golang.org/x/text/unicode/norm"
)

// Language is one that search knows the endings of.
type Language byte

// The languages.
const (
	English    Language = 'e'
	Portuguese Language = 'p'
)

// Languages returns them all.
func Languages() []Language { return []Language{English, Portuguese} }

// maxWord is how many bytes of a word count.
const maxWord = 64

// Split yields the folded runs of letters and digits in text.
func Split(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(Fold(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if len(word) > maxWord {
				word = strings.ToValidUTF8(word[:maxWord], "")
			}
			if !yield(word) {
				return
			}
		}
	}
}

// Detect returns the language of which text has more signs, small words and accents, or else the fallback.
func Detect(text string, fallback Language) Language {
	small, lead := smallWords(), 0
	for word := range Split(text) {
		if small[Portuguese][word] {
			lead++
		}
		if small[English][word] {
			lead--
		}
	}
	for _, r := range norm.NFC.String(text) {
		if strings.ContainsRune("áàâãçéêíóôõú", unicode.ToLower(r)) {
			lead++
		}
	}
	switch {
	case lead > 0:
		return Portuguese
	case lead < 0:
		return English
	}
	return fallback
}

// Keywords returns the first different words of a question that say what it is about: all of them, if none does.
func Keywords(question string, limit int) []string {
	isSmall := smallWords()[Detect(question, English)]
	var keywords, small []string
	for word := range Split(question) {
		list := &keywords
		if isSmall[word] {
			list = &small
		}
		if len(*list) < limit && !slices.Contains(*list, word) {
			*list = append(*list, word)
		}
	}
	if keywords == nil {
		return small
	}
	return keywords
}

var smallWords = sync.OnceValue(func() map[Language]map[string]bool {
	set := func(list string) map[string]bool {
		words := map[string]bool{}
		for word := range Split(list) {
			words[word] = true
		}
		return words
	}
	return map[Language]map[string]bool{
		English: set(`a an the this that these those some any no not and or but if than then so as of to in on at by for from with
			into about i me my we our you your he him his she her it its they them their there s t am is are was were be been
			being do does did have has had can could will would should what which who whom whose when where why how`),
		Portuguese: set(`o a os as um uma uns umas este esta estes estas esse essa esses essas isto isso não e ou mas se que de do
			da dos das em no na nos nas ao aos por pelo pela pelos pelas para pra com sobre eu me meu minha meus minhas você
			ele ela dele dela seu sua seus suas é são foi foram ser será estão há tem têm pode podem posso
			qual quais quem quando onde como porque quanto quanta quantos quantas`),
	}
})

// Stem returns what a word from Split shares with its other forms.
func (l Language) Stem(word string) string {
	if l == English {
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		return env.Current()
	}
	env := snowballstem.NewEnv(respell(word))
	portuguese.Stem(env)
	return Fold(env.Current())
}

// respell readies a Portuguese word for Snowball, which knows few irregular plurals
// and expects accents that people do not always type.
func respell(word string) string {
	if len(word) <= 3 {
		return word
	}
	word = replaceEnding(word, "oes", "ao", "aes", "ao", "ais", "al", "eis", "el", "ois", "ol", "uis", "ul",
		"fis", "fil", "vis", "vil", "tis", "til", "ns", "m", "s", "")
	return replaceEnding(word, "cao", "ção", "encia", "ência", "ancia", "ância", "avel", "ável", "ivel", "ível", "il", "el")
}

// replaceEnding applies the first pair of an old and a new ending that fits.
func replaceEnding(word string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if stem, ends := strings.CutSuffix(word, pair[0]); ends && stem != "" {
			return stem + pair[1]
		}
	}
	return word
}
