// Package strictjson reads JSON that has only one reading. It refuses what two
// parsers could take differently: a key given twice, keys that differ only in
// case, and text that is not Unicode.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply values may nest.
const MaxDepth = 64

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse returns a JSON value as nil, bool, string, int64, float64, []any or
// map[string]any. A number is an int64 if it is written as one and fits.
func Parse(data []byte) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data))
	value, err := Read(dec)
	if err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the JSON goes on after its value")
	}
	return value, nil
}

// Object is Parse for a value that must be an object.
func Object(data []byte) (map[string]any, error) {
	value, err := Parse(data)
	object, isObject := value.(map[string]any)
	if err == nil && !isObject {
		err = errors.New("the JSON is not an object")
	}
	return object, err
}

// Read is Parse for the next value of a decoder, whose own depth counts.
func Read(dec *jsontext.Decoder) (any, error) {
	if dec.PeekKind() == '"' {
		return readText(dec)
	}
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > MaxDepth {
		return nil, fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
	}
	switch token.Kind() {
	case '{':
		return readObject(dec)
	case '[':
		return readArray(dec)
	case '0':
		return number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func number(literal string) (any, error) {
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseFloat(literal, 64); err == nil {
		return n, nil
	}
	return nil, fmt.Errorf("the number %.40s is out of range", literal)
}

func readArray(dec *jsontext.Decoder) ([]any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := Read(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

func readObject(dec *jsontext.Decoder) (map[string]any, error) {
	object := map[string]any{}
	var keys Keys
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if _, err := keys.Add(key); err != nil {
			return nil, err
		}
		if object[key], err = Read(dec); err != nil {
			return nil, err
		}
	}
	_, err := dec.ReadToken()
	return object, err
}
