package reply

import (
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"
)

// dots are what browsers take for the dot in a host's name.
const dots = ".。．｡"

// defuse rewrites each word of which a chat app would make a link, and then fetch
// for a preview with no click, as in https[:]//other[.]example. It leaves listed
// addresses, and addresses for mail, as they are.
func (l listed) defuse(text string) string {
	var out strings.Builder
	for text != "" {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		_, space := utf8.DecodeRuneInString(text[end:])
		out.WriteString(l.defuseWord(text[:end]))
		out.WriteString(text[end : end+space])
		text = text[end+space:]
	}
	// Some apps read Markdown in plain text, where an entity could spell any address.
	return strings.ReplaceAll(strings.ReplaceAll(out.String(), "](", "] ("), "]:", "] :")
}

func (l listed) defuseWord(word string) string {
	core := strings.TrimRight(strings.TrimLeft(word, `(["'“‘«`), `)]"'”’».,;:!?`)
	if !looksLikeLink(word) || l.spells(core) || l.spells(scheme+core) || isMailbox(core) {
		return word
	}
	var out strings.Builder
	for i, r := range word {
		next, _ := utf8.DecodeRuneInString(word[i+utf8.RuneLen(r):])
		inName := strings.ContainsRune(dots, r) && next != utf8.RuneError && (!unicode.IsPunct(next) || strings.ContainsRune("%-_", next))
		if inName || r == ':' && (next == '/' || next == '\\') {
			out.WriteString("[" + string(r) + "]")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// spells reports whether url is on a listed host, and every app will see where it ends.
func (l listed) spells(url string) bool {
	a := l.address(url)
	return a != nil && a.inText() == a.origin+a.rest
}

func isMailbox(word string) bool {
	name, host, found := strings.Cut(word, "@")
	return found && name != "" && strings.Trim(name, alphanumerics+"._+-") == "" && strings.Trim(host, alphanumerics+".-") == "" &&
		!strings.Contains(strings.ToLower(word), "www.")
}

func looksLikeLink(word string) bool {
	word = strings.ToLower(word)
	if strings.Contains(word, "//") || strings.Contains(word, "www.") || strings.Contains(word, "http:") || strings.Contains(word, "https:") {
		return true
	}
	for i, r := range word {
		if i > 0 && strings.ContainsRune(dots, r) && endsHost(r, word[i+utf8.RuneLen(r):]) {
			return true
		}
	}
	for number := range strings.FieldsFuncSeq(word, func(r rune) bool { return r != '.' && !unicode.IsDigit(r) }) {
		if strings.Count(number, ".") >= 3 {
			if _, err := netip.ParseAddr(strings.Trim(number, ".")); err == nil {
				return true
			}
		}
	}
	return false
}

// endsHost reports whether what follows a dot could be the last part of a host's name.
func endsHost(dot rune, text string) bool {
	rest := strings.TrimLeftFunc(text, unicode.IsLetter)
	label := text[:len(text)-len(rest)]
	switch {
	case len(label) < 2:
		return false
	case utf8.RuneCountInString(label) < len(label):
		return dot == '.' // The others end the sentences of scripts that have no spaces.
	case label == "xn" || strings.HasPrefix(rest, "/"):
		return true
	}
	_, isTopLevel := publicsuffix.PublicSuffix("name." + label)
	return isTopLevel
}
