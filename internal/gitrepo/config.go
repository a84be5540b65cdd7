package gitrepo

import (
	"fmt"
	"slices"
	"strings"
)

// MaxConfig is the size of the largest config file that is read.
const MaxConfig = 8 << 20

// Key names a setting as "git config --list" does: section.subsection.name,
// in lower case but for the subsection, which is optional and may hold dots.
type Key string

// Split returns the three parts of k.
func (k Key) Split() (section, subsection, name string) {
	section, rest, _ := strings.Cut(string(k), ".")
	if i := strings.LastIndexByte(rest, '.'); i >= 0 {
		return section, rest[:i], rest[i+1:]
	}
	return section, "", rest
}

// Shape returns k with "*" for its subsection: the name under which git documents it.
func (k Key) Shape() string {
	if strings.Count(string(k), ".") < 2 {
		return string(k)
	}
	section, _, name := k.Split()
	return section + ".*." + name
}

// Entry is one line of configuration. A key given without a value has the value "true".
type Entry struct {
	Key   Key
	Value string
}

// Secret reports whether all of e's value is a credential. It goes by git's own
// names, in which a key, as in user.signingKey, is an id or a path.
func (e Entry) Secret() bool {
	section, _, name := e.Key.Split()
	return section != "alias" && section != "pager" && slices.ContainsFunc([]string{"extraheader", "token", "password", "smtppass", "secret"},
		func(word string) bool { return strings.HasSuffix(name, word) })
}

// Config is git configuration, in the order in which git reads it.
type Config []Entry

// ReadConfig reads one file and follows none of its includes. A missing file is empty.
func ReadConfig(path string) (Config, error) {
	data, err := ReadFile(path, MaxConfig)
	if Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	config, err := ParseConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Get returns the value of key that counts, which is the last, or "".
func (c Config) Get(key Key) string {
	for _, entry := range slices.Backward(c) {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// All returns every value of key.
func (c Config) All(key Key) []string {
	var values []string
	for _, entry := range c {
		if entry.Key == key {
			values = append(values, entry.Value)
		}
	}
	return values
}

// Bool reports whether key is set and true.
func (c Config) Bool(key Key) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c.Get(key)))
}

// Encode returns a file that git reads as exactly c.
func (c Config) Encode() []byte {
	var out []byte
	last := ""
	for _, entry := range c {
		if header := entry.Key.header(); header != last {
			out, last = append(out, header...), header
		}
		out = append(out, entry.line()...)
	}
	return out
}

func (k Key) header() string {
	section, subsection, _ := k.Split()
	if strings.Count(string(k), ".") < 2 {
		return "[" + section + "]\n"
	}
	return "[" + section + " " + quote(subsection) + "]\n"
}

func (e Entry) line() string {
	_, _, name := e.Key.Split()
	value := e.Value
	if strings.ContainsAny(value, "\"\\#;\n\r\t") || value != strings.TrimSpace(value) {
		value = quote(value)
	}
	return "\t" + name + " = " + value + "\n"
}

func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}
