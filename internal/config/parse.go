package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/hint"
)

// MaxSize is the size of the largest porta.toml.
const MaxSize = 1 << 20

// Parse reads and checks a porta.toml. Its error is an *Error, with a hint.
func Parse(data []byte, place Place) (*Config, error) {
	c := Default(place)
	c.lines = bytes.TrimPrefix(data, []byte("\ufeff"))

	var document map[string]any
	if err := toml.Unmarshal(c.lines, &document); err != nil {
		return nil, syntaxFault(err)
	}
	if err := c.bind(reflect.ValueOf(c).Elem(), document, nil); err != nil {
		return nil, err
	}
	if err := c.checkSandbox(); err != nil {
		return nil, err
	}
	if err := checkEach(c.APIs, c.checkAPI); err != nil {
		return nil, err
	}
	if err := checkEach(c.Tools, c.checkTool); err != nil {
		return nil, err
	}
	return c, nil
}

func syntaxFault(err error) error {
	line := 1
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = at.Position()
	}
	return &Error{Line: line, Err: hint.With(errors.New(strings.TrimPrefix(err.Error(), "toml: ")),
		`the file must be TOML, saved as UTF-8: [table] headings and key = "value" lines, each key once`)}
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
