package strictjson

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Fold returns the form that all case variants of a key share, ſ and the Kelvin sign included.
func Fold(key string) string {
	if !strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(key)
	}
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

// Keys are those read so far of one object. The zero Keys has none, and a few need no allocation.
type Keys struct {
	first [8]string
	rest  map[string]bool
	n     int
}

// Add returns a key's Fold, and fails if an earlier key has the same.
func (k *Keys) Add(key string) (fold string, err error) {
	fold = Fold(key)
	switch {
	case slices.Contains(k.first[:min(k.n, len(k.first))], fold) || k.rest[fold]:
		return "", fmt.Errorf("the JSON has the key %.40q twice, perhaps in different case", key)
	case k.n < len(k.first):
		k.first[k.n] = fold
	case k.rest == nil:
		k.rest = map[string]bool{fold: true}
	default:
		k.rest[fold] = true
	}
	k.n++
	return fold, nil
}

// Len returns how many keys were added.
func (k *Keys) Len() int { return k.n }
