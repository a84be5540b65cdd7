package toolchain

import (
	"regexp"
	"strings"
)

// netrc returns the logins of the owner's .netrc, by machine. It knows remarks, quotes
// and macros, since a word out of step would give one machine the next one's password.
func (o owner) netrc() (map[string]login, error) {
	text, err := o.read(o.path("NETRC", ".netrc"))
	if len(text) == 0 {
		return nil, err
	}
	words := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)
	logins := map[string]login{}
	var machine, keyword string // The keyword is one that awaits its value.
	inMacro := false
	for line := range strings.Lines(string(text)) {
		if inMacro = inMacro && strings.TrimSpace(line) != ""; inMacro {
			continue
		}
		for _, word := range words.FindAllString(line, -1) {
			if keyword == "" && word[0] == '#' {
				break
			}
			if quoted, ok := strings.CutPrefix(word, `"`); ok {
				word = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(strings.TrimSuffix(quoted, `"`))
			}
			switch entry := logins[machine]; keyword {
			case "":
				switch word {
				case "machine", "login", "password", "account", "macdef":
					keyword = word
				case "default": // That login was not meant for a mirror.
					return logins, err
				}
				continue
			case "machine":
				machine = strings.ToLower(word)
			case "login":
				logins[machine] = login{user: word, secret: entry.secret}
			case "password":
				logins[machine] = login{user: entry.user, secret: word}
			case "macdef":
				inMacro = true
			}
			keyword = ""
		}
	}
	return logins, err
}
