// Package reference describes porta.toml from the types of package config, as a page and as a JSON Schema.
// A key's meaning is the comment at the end of its field's line, and its default is what config.Parse
// gives it. It reads porta's source, and is no part of the binary.
package reference

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/config"
)

// sample has one of each repeated table, with as little as it must hold. Whatever else it has once parsed is a default.
const sample = `
apis.NAME = { url = "https://api.example.com", secret = { env = "KEY" }, allow = ["GET /"] }
mcp.NAME = { url = "https://mcp.example.com" }
tools.NAME = { mcp = "NAME" }
profiles.NAME = {}
collections.NAME = {}
signin = { issuer = "https://id.example.com", client_id = "porta" }
notify = [{ on = ["alert"], mail = "owner@example.com" }]
`

// derived starts the sentence of a meaning which says how the default depends on other keys.
const derived = "By default"

// A shape is the type of a value. It is a scalar, a table of keys, or a list or map of one shape.
type shape struct {
	scalar       *scalar
	keys         []key
	list, byName *shape
}

type key struct {
	name, meaning string
	shape
	preset any // The default, as TOML would decode it, or nil.
}

// File is the shape of a whole porta.toml.
type File struct{ shape }

// Read describes the configuration whose source is under root. It fails at a key that has no meaning.
func Read(root string) (File, error) {
	parsed, err := config.Parse([]byte(sample), config.Place{Root: "/project", Base: "/project", Home: "/home/owner"})
	if err != nil {
		return File{}, err
	}
	var written map[string]any
	if err := toml.Unmarshal([]byte(sample), &written); err != nil {
		return File{}, err
	}
	s, err := readSource(root)
	if err != nil {
		return File{}, err
	}
	whole, err := s.shapeOf(reflect.ValueOf(*parsed), written)
	return File{whole}, err
}

// shapeOf describes a part of the parsed sample. Written is what the sample itself says there.
func (s source) shapeOf(value reflect.Value, written any) (shape, error) {
	if scalar := s.scalarOf(value.Type()); scalar != nil {
		return shape{scalar: scalar}, nil
	}
	table, _ := written.(map[string]any)
	switch value.Kind() {
	case reflect.Slice:
		first := reflect.Zero(value.Type().Elem())
		if list, _ := written.([]any); len(list) > 0 {
			first, written = value.Index(0), list[0]
		}
		item, err := s.shapeOf(first, written)
		return shape{list: &item}, err
	case reflect.Map:
		named := reflect.Zero(value.Type().Elem())
		if table["NAME"] != nil {
			named = value.MapIndex(reflect.ValueOf("NAME"))
		}
		item, err := s.shapeOf(named, table["NAME"])
		return shape{byName: &item}, err
	case reflect.Struct:
		if keys, err := s.keysOf(value, table); keys != nil || err != nil {
			return shape{keys: keys}, err
		}
	default:
	}
	return shape{}, fmt.Errorf("the type %s is unknown: add it to scalars", value.Type())
}

func (s source) keysOf(table reflect.Value, written map[string]any) (keys []key, err error) {
	for field, value := range table.Fields() {
		name := field.Tag.Get("toml")
		if name == "" && field.Anonymous {
			embedded, err := s.keysOf(value, written)
			if err != nil {
				return nil, err
			}
			keys = append(keys, embedded...)
		}
		if name == "" || name == "-" {
			continue
		}
		k := key{name: name, meaning: s.meanings[table.Type().String()+"."+field.Name]}
		if k.meaning == "" {
			return nil, fmt.Errorf("%s.%s has no meaning: end its line with a comment", table.Type(), field.Name)
		}
		if k.shape, err = s.shapeOf(value, written[name]); err != nil {
			return nil, err
		}
		if k.scalar != nil && written[name] == nil && !strings.Contains(k.meaning, derived) {
			k.preset = asWritten(value)
		}
		keys = append(keys, k)
	}
	return keys, nil
}

func asWritten(value reflect.Value) any {
	switch {
	case value.Kind() == reflect.Bool:
		return value.Bool()
	case value.IsZero():
		return nil
	case value.Type() == reflect.TypeFor[config.Count]():
		return value.Int()
	case value.Type() == reflect.TypeFor[config.Span]():
		return config.Duration(value.Int()).String()
	}
	return fmt.Sprint(value)
}
