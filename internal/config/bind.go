package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// bind stores a decoded TOML value in target. The TOML library's own binding
// would ignore the case of keys, and describe faults in Go's terms.
func (c *Config) bind(target reflect.Value, value any, key []keyPart) error {
	table, isTable := value.(map[string]any)
	list, isList := value.([]any)
	text, isText := target.Addr().Interface().(encoding.TextUnmarshaler)

	switch kind := target.Kind(); {
	case isText && !isTable && !isList:
		if err := text.UnmarshalText(fmt.Append(nil, value)); err != nil {
			return c.fault(err, "correct the value", key...)
		}
	case isText:
		return c.wrongKind("a single value", key)
	case kind == reflect.Struct || kind == reflect.Map:
		if !isTable {
			return c.wrongKind("a table of key = value pairs", key)
		}
		return c.bindTable(target, table, key)
	case kind == reflect.Slice:
		if !isList {
			return c.wrongKind("a list in [brackets]", key)
		}
		target.Set(reflect.MakeSlice(target.Type(), len(list), len(list)))
		for i, item := range list {
			if err := c.bind(target.Index(i), item, child(key, i)); err != nil {
				return err
			}
		}
	case kind == reflect.Interface || kind == reflect.TypeOf(value).Kind():
		target.Set(reflect.ValueOf(value).Convert(target.Type()))
	case kind == reflect.Bool:
		return c.wrongKind("true or false, with no quotes", key)
	case kind == reflect.Int64:
		return c.wrongKind("a whole number, with no quotes", key)
	default:
		return c.wrongKind(`text in "quotes"`, key)
	}
	return nil
}

func (c *Config) bindTable(target reflect.Value, table map[string]any, key []keyPart) error {
	isMap := target.Kind() == reflect.Map
	if isMap {
		target.Set(reflect.MakeMap(target.Type()))
	}
	fields := fieldsOf(target)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		field, known := fields[name]
		if isMap {
			field = reflect.New(target.Type().Elem()).Elem()
		} else if !known {
			return c.fault(errors.New("unknown key"), Suggest(name, slices.Collect(maps.Keys(fields))), child(key, name)...)
		}
		if err := c.bind(field, table[name], child(key, name)); err != nil {
			return err
		}
		if isMap {
			target.SetMapIndex(reflect.ValueOf(name), field)
		}
	}
	return nil
}

// fieldsOf returns a struct's fields by their keys, and nothing for a map.
func fieldsOf(target reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if target.Kind() == reflect.Struct {
		for field, value := range target.Fields() {
			if name := field.Tag.Get("toml"); name != "" && name != "-" {
				fields[name] = value
			} else if field.Anonymous {
				maps.Copy(fields, fieldsOf(value))
			}
		}
	}
	return fields
}

func (c *Config) wrongKind(want string, key []keyPart) error {
	return c.fault(errors.New("the wrong kind of value"), "write "+want, key...)
}

// Suggest returns a hint that offers the known name nearest to a mistaken one, and lists the rest.
func Suggest(mistaken string, known []string) string {
	if len(known) == 0 {
		return "there are none to choose from"
	}
	known = slices.Sorted(slices.Values(known))
	mistaken = strings.ToLower(mistaken[:min(len(mistaken), 64)])
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(mistaken, a) - levenshtein.ComputeDistance(mistaken, b)
	})
	return fmt.Sprintf("did you mean %q? The choices are %s", nearest, strings.Join(known, ", "))
}
