package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/hint"
)

// MaxSize is the size of the largest porta.toml.
const MaxSize = 1 << 20

// Parse reads and checks a porta.toml. Its error is an *Error, with a hint.
func Parse(data []byte, place Place) (*Config, error) {
	c := Default(place)
	if err := c.decode(data); err != nil {
		return nil, err
	}
	if err := c.bind(reflect.ValueOf(c).Elem(), c.document, nil); err != nil {
		return nil, err
	}
	for _, check := range []func() error{
		c.checkSandbox,
		c.checkServe,
		c.checkPages,
		c.checkSignIn,
		c.checkRelay,
		c.checkLog,
		c.checkWorker,
		func() error { return checkEach(c.APIs, c.checkAPI) },
		func() error { return checkEach(c.MCP, c.checkServer) },
		func() error { return checkEach(c.Tools, c.checkTool) },
		func() error { return checkEach(c.Collections, c.checkCollection) },
		func() error { return checkEach(c.Profiles, c.checkProfile) },
		c.checkOffLimits,
		c.checkTests,
	} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// decode reads the file's TOML. A CRLF in a string of several lines is a plain line break, as an editor shows it.
func (c *Config) decode(data []byte) error {
	c.lines = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if err := checkBounds(c.lines); err != nil {
		return err
	}
	if err := toml.Unmarshal(c.lines, &c.document); err != nil {
		return syntaxFault(c.lines, err)
	}
	return nil
}

func syntaxFault(text []byte, err error) error {
	line, column := 1, 1
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column = at.Position()
	}
	for range line - 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	what, mend := strings.TrimPrefix(err.Error(), "toml: "), `the file must be TOML: [table] headings and key = "value" lines, each key once`
	switch r, size := utf8.DecodeRune(text[min(column-1, len(text)):]); {
	case bytes.HasPrefix(text, []byte("```")):
		what, mend = "this line is a fence of Markdown", "remove the ``` lines that came with the pasted text"
	case r == '\r':
		what, mend = "a line ends in a carriage return alone", "save the file with LF or CRLF line endings"
	case size > 1: // The parser would name only the first byte of a character that is not ASCII.
		what, mend = fmt.Sprintf("unexpected character %#U", r), "type plain quotes and spaces in place of those that a web page or a word processor gave"
	case r == utf8.RuneError && size == 1:
		what, mend = "the file is not UTF-8 text", "save it as UTF-8"
	}
	return &Error{Line: line, Err: hint.With(errors.New(what), "%s", mend)}
}

// checkEach checks and completes the tables of a map, in the order of their names.
func checkEach[T any](tables map[string]T, check func(name string, table *T) error) error {
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		table := tables[name]
		if err := check(name, &table); err != nil {
			return err
		}
		tables[name] = table
	}
	return nil
}

func (c *Config) checkName(section, name string) error {
	if isName(name) {
		return nil
	}
	return c.fault(fmt.Errorf("%q cannot be a name", name), "use up to 64 letters, digits, _ and -", section, name)
}

// checkKnown checks that a name which stands at key is one of a section's tables.
func checkKnown[T any](c *Config, section, name string, tables map[string]T, key ...keyPart) error {
	if err := known(section, name, tables); err != nil {
		return c.fault(err, "", key...)
	}
	return nil
}

func known[T any](section, name string, tables map[string]T) error {
	if _, found := tables[name]; found {
		return nil
	}
	return hint.With(fmt.Errorf("there is no [%s.%s]", section, name), "%s", Suggest(name, slices.Collect(maps.Keys(tables))))
}

// written returns a table as the file has it, or nil.
func (c *Config) written(section, name string) any {
	tables, _ := c.document[section].(map[string]any)
	return tables[name]
}
