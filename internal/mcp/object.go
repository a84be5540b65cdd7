package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/strictjson"
)

// Object is a JSON object whose values keep their very bytes, so that what is
// passed on is what came. Its methods change nothing in place.
type Object []Member

// Member is one key of an Object, with its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// maxMembers is far more than any object of the protocol has.
const maxMembers = 256

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Split returns the members of a JSON object. It refuses a key that is given
// twice, in whatever case, but does not judge the keys within the values.
func Split(data []byte) (o Object, err error) {
	err = decode(data, func(dec *jsontext.Decoder) (err error) {
		o, err = readObject(dec, data, skip)
		return err
	})
	return o, err
}

// decode has read take the one value that data holds.
func decode(data []byte, read func(*jsontext.Decoder) error) error {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	if err := read(dec); err != nil {
		return err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("the JSON goes on after its value")
	}
	return nil
}

func skip(dec *jsontext.Decoder, _ string) error {
	_, err := dec.ReadValue()
	return err
}

// readObject reads an object of data, and leaves it to pass to read over each value.
func readObject(dec *jsontext.Decoder, data []byte, pass func(dec *jsontext.Decoder, name string) error) (Object, error) {
	if token, err := dec.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '{' {
		return nil, errors.New("the JSON is not an object")
	}
	o := make(Object, 0, 4)
	var keys strictjson.Keys
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name, start := token.String(), dec.InputOffset()
		if _, err := keys.Add(name); err != nil {
			return nil, err
		}
		if keys.Len() > maxMembers {
			return nil, fmt.Errorf("the JSON has more than %d keys in one object", maxMembers)
		}
		if err := pass(dec, name); err != nil {
			return nil, err
		}
		end := dec.InputOffset()
		o = append(o, Member{name, bytes.TrimLeft(data[start:end:end], ": \t\r\n")})
	}
	_, err := dec.ReadToken()
	return o, err
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return Unquote(o.Get(name)) }

// Object returns a member that is an object with one reading, or nil.
func (o Object) Object(name string) Object {
	value := o.Get(name)
	if value == nil {
		return nil
	}
	inner, _ := Split(value)
	return inner
}

// With returns o with a member set, or removed if value is nil. It replaces one in another case too.
func (o Object) With(name string, value json.RawMessage) Object {
	changed := make(Object, 0, len(o)+1)
	for _, m := range o {
		if !strings.EqualFold(m.Name, name) {
			changed = append(changed, m)
		}
	}
	if value != nil {
		changed = append(changed, Member{name, value})
	}
	return changed
}

// Only returns those of o's members that are named.
func (o Object) Only(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !slices.Contains(names, m.Name) })
}

// JSON returns o as JSON.
func (o Object) JSON() json.RawMessage { return o.appendTo(make([]byte, 0, o.size())) }

func (o Object) size() int {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	return size
}

func (o Object) appendTo(out []byte) []byte {
	out = append(out, '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.Name)
		out = append(append(out, ':'), m.Value...)
	}
	return append(out, '}')
}

// Quote returns text as JSON. Bytes that are not UTF-8 become U+FFFD.
func Quote(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text)
	return quoted
}

// Unquote returns the text of a JSON string, and "" for any other value.
func Unquote(value json.RawMessage) string {
	if len(value) == 0 || value[0] != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// Array returns values as a JSON array.
func Array(values ...json.RawMessage) json.RawMessage {
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// TextResult returns the result of a tool that has only text to give.
func TextResult(text string, isError bool) Object {
	result := Object{{"content", Array(Object{{"type", Quote("text")}, {"text", Quote(text)}}.JSON())}}
	if isError {
		return result.With("isError", json.RawMessage("true"))
	}
	return result
}
