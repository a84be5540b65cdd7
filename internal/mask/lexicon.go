package mask

import (
	_ "embed"
	"strings"
	"sync"
)

// class is a set of the roles that a word can have.
type class uint32

const (
	common       class = 1 << iota // An ordinary word, which a capital does not make a name.
	given                          // A given name.
	surname                        // A family name.
	particle                       // As in da Silva.
	title                          // Mr, Dra.
	greeting                       // Dear, Prezado.
	body                           // Part of an organisation's name.
	place                          // Part of a place's name.
	streetBefore                   // Rua.
	streetAfter                    // Street.
	unit                           // Apt, bloco.

	// A key says what the value after it is.
	idKey
	stateKey
	nameKey
	addressKey
	phoneKey
	cardKey
	bankKey
	cpfKey
	cnpjKey
	secretKey
	documentKey

	street       = streetBefore | streetAfter
	personalKeys = nameKey | addressKey | phoneKey | cardKey | bankKey | cpfKey | cnpjKey | secretKey | documentKey
	keys         = idKey | stateKey | personalKeys
)

//go:embed lexicon.txt
var lexiconText string

// lexicon gives the classes of each word, as a scan folds it. A model wrote
// the lists from general knowledge of English and Portuguese, and from no data set.
var lexicon = sync.OnceValue(func() map[string]class {
	headings := map[string]class{
		"[common]": common, "[given]": given, "[surname]": surname, "[particle]": particle, "[title]": title,
		"[greeting]": greeting, "[body]": body, "[place]": place, "[street-before]": streetBefore, "[street-after]": streetAfter,
		"[unit]": unit, "[id-key]": idKey, "[state-key]": stateKey, "[name-key]": nameKey, "[address-key]": addressKey,
		"[phone-key]": phoneKey, "[card-key]": cardKey, "[bank-key]": bankKey, "[cpf-key]": cpfKey, "[cnpj-key]": cnpjKey,
		"[secret-key]": secretKey, "[document-key]": documentKey,
	}
	classes := make(map[string]class, strings.Count(lexiconText, " "))
	var current class
	for entry := range strings.FieldsSeq(lexiconText) {
		if entry[0] == '[' {
			current = headings[entry]
		} else {
			classes[entry] |= current
		}
	}
	return classes
})
