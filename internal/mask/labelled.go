package mask

import (
	"strings"
	"unicode"
)

// findLabelled masks a value for what its key says that it is: "name": "…", password = …, my PIN is ….
func (s *scan) findLabelled() {
	done := 0
	for i := 0; i+1 < len(s.words); i++ {
		if s.words[i].start < done {
			continue
		}
		gap := s.gap(i + 1)
		sign := -1
		if gap != " " { // Most are.
			sign = strings.IndexAny(gap, ":=")
		}
		if sign < 0 {
			if s.words[i].is(secretKey) {
				done = s.findSpokenSecret(i)
			}
			continue
		}
		if strings.Trim(gap[:sign], `"' `) != "" {
			continue
		}
		key := s.keyClass(i)
		if s.spelt(i, "key") && s.spelt(i-1, "api", "access", "private", "secret") {
			key = secretKey
		}
		if key&(nameKey|addressKey|secretKey) == 0 {
			s.findPasswordInURL(i)
			continue
		}
		start, end, quoted := valueAt(s.text, s.words[i].end+sign+1)
		if kind := labelled(key, s.text[start:end], quoted); kind != "" {
			s.markBytes(kind, start, end)
		}
		done = end
	}
}

// valueAt returns the bounds of the value that starts at a place: a string within its quotes, or else up to a space.
func valueAt(text string, at int) (start, end int, quoted bool) {
	rest := strings.TrimLeft(text[at:], " ")
	ends := " \t\r\n\"&"
	if quoted = rest != "" && (rest[0] == '"' || rest[0] == '\''); quoted {
		ends, rest = rest[:1], rest[1:]
	}
	size := strings.IndexAny(rest, ends)
	if size < 0 {
		size = len(rest)
	}
	start = len(text) - len(rest)
	if !quoted {
		size = len(strings.TrimRight(rest[:size], ",.}]"))
	}
	return start, start + size, quoted
}

func labelled(key class, value string, quoted bool) Kind {
	switch {
	case value == "" || value[0] == '[' || value[0] == '{':
		return ""
	case key&secretKey != 0 && (quoted || len(value) >= 4 && !isPlainWord(value)):
		return Secret
	case key&addressKey != 0 && quoted && strings.Contains(value, " "):
		return Address
	case key&nameKey != 0 && quoted && couldBeName(value):
		return Name
	}
	return ""
}

// isPlainWord tells "token: missing" from a password.
func isPlainWord(text string) bool {
	return lexicon()[strings.ToLower(strings.TrimRight(text, ";:!?)"))]&common != 0
}

// couldBeName tells a person's name from a file's or a tool's.
func couldBeName(text string) bool {
	foreign := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M) && !strings.ContainsRune(" .,'’-", r) }
	if strings.ContainsFunc(text, foreign) {
		return false
	}
	return strings.Contains(text, " ") || lexicon()[text]&(given|surname) != 0 || strings.ToLower(text) != text && !strings.Contains(text, ".")
}

// findSpokenSecret masks what follows "password is", "senha é" or "Bearer", and returns how far it read.
func (s *scan) findSpokenSecret(i int) int {
	stated := s.spelt(i+1, "is", "was", "e", "era")
	if stated {
		i++
	}
	if !strings.HasPrefix(s.gap(i+1), " ") && !strings.HasPrefix(s.gap(i+1), ":") {
		return 0
	}
	start, end, quoted := valueAt(s.text, s.words[i].end+1)
	if value := s.text[start:end]; len(value) >= 4 && (quoted || strings.ContainsAny(value, "0123456789") || stated && !isPlainWord(value)) {
		s.markBytes(Secret, start, end)
		return end
	}
	return end - 1
}

// findPasswordInURL masks the middle of scheme://user:password@host, if the i-th word is the scheme.
func (s *scan) findPasswordInURL(i int) {
	const longest = 256
	rest, isURL := strings.CutPrefix(s.text[s.words[i].end:], "://")
	if !isURL {
		return
	}
	start, authority := len(s.text)-len(rest), rest[:min(len(rest), longest)]
	if end := strings.IndexAny(authority, "/ \"\n"); end >= 0 {
		authority = authority[:end]
	}
	if at := strings.LastIndexByte(authority, '@'); at > 0 && strings.Contains(authority[:at], ":") {
		s.markBytes(Secret, start, start+at)
	}
}
