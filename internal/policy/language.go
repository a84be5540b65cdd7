package policy

import (
	"fmt"
	"strings"
)

// Language is the language in which a conversation's person is asked. It decides nothing.
type Language string

// The languages. With none, a tool's own confirm stands, among English words.
const (
	English    Language = "en"
	Portuguese Language = "pt-BR"
)

// ParseLanguage reads a language tag as a browser sends it, and takes any region for the one that porta speaks.
func ParseLanguage(tag string) (Language, error) {
	switch primary, _, _ := strings.Cut(strings.ToLower(tag), "-"); primary {
	case "en":
		return English, nil
	case "pt":
		return Portuguese, nil
	}
	return "", fmt.Errorf("porta speaks %s and %s, not %.32q", English, Portuguese, tag)
}

// Choose returns the one of two texts that is in the language.
func (l Language) Choose(english, portuguese string) string {
	if l == Portuguese {
		return portuguese
	}
	return english
}
