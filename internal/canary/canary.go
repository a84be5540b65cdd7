// Package canary finds strings that were planted to show a leak, however a text spells them.
//
// Only letters and digits are compared, without case or accents, so spacing and
// punctuation hide nothing. Nor do JSON, Markdown, HTML and URL escapes, or tags.
package canary

import (
	"encoding/hex"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"porta/internal/words"
)

const (
	minLength = 8
	// maxLayers is how many times over a text may be escaped, as JSON inside JSON is.
	maxLayers = 4
)

// Check fails if ordinary text could hold a canary by chance. Its error does not quote the canary.
func Check(text string) error {
	if utf8.RuneCountInString(skeleton(text)) < minLength {
		return fmt.Errorf("a canary needs at least %d letters and digits", minLength)
	}
	return nil
}

// Set is the canaries of a configuration. An empty one finds nothing, at no cost.
type Set []planted

type planted struct{ collection, skeleton string }

// Add watches for a string that was planted in a collection.
func (s *Set) Add(collection, text string) { *s = append(*s, planted{collection, skeleton(text)}) }

// Find returns the collections whose canaries stand in text. Its time is linear in the text.
func (s Set) Find(text string) (collections []string) {
	if len(s) == 0 {
		return nil
	}
	for _, reading := range readings(text) {
		bare := skeleton(reading)
		for _, canary := range s {
			if strings.Contains(bare, canary.skeleton) {
				collections = append(collections, canary.collection)
			}
		}
	}
	slices.Sort(collections)
	return slices.Compact(collections)
}

func skeleton(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, words.Fold(text))
}

// readings returns text at each stage of unescaping, with its tags and without.
// Every stage counts, since undoing what only looks like an escape can break a canary.
func readings(text string) (all []string) {
	add := func(reading string) {
		if !slices.Contains(all, reading) {
			all = append(all, reading, withoutTags(reading))
		}
	}
	add(text)
	for range maxLayers {
		for _, unescape := range []func(string) string{unescapeJSON, html.UnescapeString, unescapeURL} {
			text = unescape(text)
			add(text)
		}
	}
	return slices.Compact(all)
}

// withoutTags drops HTML tags and the targets of Markdown links, which a reader does not see.
func withoutTags(text string) string { return without(without(text, "<", ">"), "](", ")") }

func without(text, opening, closing string) string {
	return rewrite(text, opening, func(rest string) (string, int) {
		inside, _, _ := strings.Cut(rest, opening)
		return "", strings.Index(inside, closing) + 1
	})
}

func unescapeJSON(text string) string {
	return rewrite(text, `\`, func(rest string) (string, int) {
		first, isUnit := codeUnit(rest)
		switch {
		case isUnit && utf16.IsSurrogate(first):
			second, _ := codeUnit(strings.TrimPrefix(rest[5:], `\`))
			if pair := utf16.DecodeRune(first, second); pair != unicode.ReplacementChar && rest[5] == '\\' {
				return string(pair), 11
			}
			return " ", 5
		case isUnit:
			return string(first), 5
		case strings.HasPrefix(rest, `\`):
			return `\`, 1
		case rest != "" && strings.ContainsRune("bfnrt", rune(rest[0])):
			return " ", 1
		}
		return "", 0
	})
}

// codeUnit reads the uXXXX that starts text.
func codeUnit(text string) (rune, bool) {
	if len(text) < 5 || text[0] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[1:5], 16, 16)
	return rune(unit), err == nil
}

func unescapeURL(text string) string {
	return rewrite(text, "%", func(rest string) (string, int) {
		octet, _ := hex.DecodeString(rest[:min(len(rest), 2)]) // What is no escape decodes to nothing.
		return string(octet), 2 * len(octet)
	})
}

// rewrite replaces each mark, and the n bytes after it, by what read makes of them. With n zero, the mark stays.
func rewrite(text, mark string, read func(rest string) (with string, n int)) string {
	if !strings.Contains(text, mark) {
		return text
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, mark)
		if out.WriteString(before); !found {
			return out.String()
		}
		with, n := read(rest)
		if n == 0 {
			with = mark
		}
		out.WriteString(with)
		text = rest[n:]
	}
}
