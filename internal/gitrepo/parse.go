package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// ParseConfig reads a config file as git does. The libraries for this format
// lose order and differ from git at the edges, where a second reading of one
// file would hide a setting; a test compares this parser with git itself.
func ParseConfig(data []byte) (Config, error) {
	spans, err := parse(data)
	if err != nil {
		return nil, err
	}
	config := make(Config, len(spans))
	for i, s := range spans {
		config[i] = s.Entry
	}
	return config, nil
}

// extent is a range of a file's bytes.
type extent struct{ start, end int }

// span is an entry, the bytes that it takes up with its line's end, and those of its section's header.
type span struct {
	Entry
	extent
	header extent
}

type parser struct {
	data []byte
	pos  int
}

func parse(data []byte) ([]span, error) {
	p := parser{data: data, pos: len(data) - len(bytes.TrimPrefix(data, []byte("\ufeff")))}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("git config holds a NUL byte")
	}
	var spans []span
	var header extent
	section := ""
	for p.pos < len(data) {
		start, ok := p.pos, true
		switch c := p.next(); {
		case c == '\n' || isBlank(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			section, ok = p.header()
			header = extent{start, p.pos}
		case isLetter(c) && section != "":
			p.pos = start
			var name, value string
			name, value, ok = p.setting()
			indent := len(bytes.TrimRight(data[:start], " \t"))
			spans = append(spans, span{Entry{Key(section + "." + name), value}, extent{indent, p.pos}, header})
		default:
			ok = false
		}
		if !ok {
			return nil, fmt.Errorf("bad git config in line %d", 1+bytes.Count(data[:start], []byte("\n")))
		}
	}
	return spans, nil
}

// next returns the next byte. CRLF and the end of the file read as a newline.
func (p *parser) next() byte {
	if p.pos == len(p.data) {
		return '\n'
	}
	if bytes.HasPrefix(p.data[p.pos:], []byte("\r\n")) {
		p.pos++
	}
	p.pos++
	return p.data[p.pos-1]
}

func (p *parser) skipLine() {
	for c := p.next(); c != '\n'; {
		c = p.next()
	}
}

// word reads a name, which may also hold the bytes of extra, in lower case.
func (p *parser) word(extra string) string {
	start := p.pos
	for ; p.pos < len(p.data); p.pos++ {
		if c := p.data[p.pos]; !isLetter(c) && strings.IndexByte("0123456789-"+extra, c) < 0 {
			break
		}
	}
	return strings.ToLower(string(p.data[start:p.pos]))
}

func (p *parser) header() (section string, ok bool) {
	section = p.word(".")
	c := p.next()
	if section == "" || section[0] == '.' || !isBlank(c) {
		return section, c == ']' && section != "" && section[0] != '.'
	}
	for isBlank(c) {
		c = p.next()
	}
	if c != '"' {
		return "", false
	}
	var subsection []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		subsection = append(subsection, c)
	}
	return section + "." + string(subsection), p.next() == ']'
}

func (p *parser) setting() (name, value string, ok bool) {
	name = p.word("")
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if c != '=' {
		return name, "true", c == '\n'
	}
	value, ok = p.value()
	return name, value, ok
}

func (p *parser) value() (string, bool) {
	var value, blanks []byte
	for quoted := false; ; {
		c := p.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && isBlank(c):
			if len(value) > 0 {
				blanks = append(blanks, ' ')
			}
			continue
		}
		value, blanks = append(value, blanks...), nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			escape := p.next()
			if i := strings.IndexByte(`tbn\"`, escape); i >= 0 {
				value = append(value, "\t\b\n\\\""[i])
			} else if escape != '\n' {
				return "", false
			}
		default:
			value = append(value, c)
		}
	}
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }
