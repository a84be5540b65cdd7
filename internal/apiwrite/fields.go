package apiwrite

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/egress"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// A body past these limits is shown as it stands, not as fields.
const (
	maxSplit  = 1 << 20 // bytes
	maxFields = 1000
	maxName   = 200
)

func envelopeFields(w egress.Write) []request.Field {
	fields := []request.Field{{Name: "method", Value: w.Method}}
	for _, carrier := range w.Carriers {
		fields = append(fields, request.Field{Name: "credential", Value: "the real one, in " + carrier.String()})
	}
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(w.Header)) {
		for _, value := range w.Header[name] {
			headers = append(headers, name+": "+value)
		}
	}
	if len(headers) > 0 {
		fields = append(fields, request.Field{Name: "headers", Value: strings.Join(headers, "\n"), Quoted: true})
	}
	return append(fields, formFields("query", w.Query)...)
}

// showBody adds all of a body to a plan: as fields if they leave nothing out, else as it stands.
func showBody(plan *request.Plan, contentType string, body []byte) error {
	if len(body) == 0 {
		return nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	isForm := mediaType == "application/x-www-form-urlencoded"
	isJSON := json.Valid(body)
	if isJSON && !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return errors.New("its JSON has the same key twice, which servers read in different ways")
	}
	var fields []request.Field
	complete := true
	switch {
	case len(body) > maxSplit:
	case isJSON && isForm && bytes.ContainsRune(body, '='): // it reads both ways
	case isJSON:
		fields, plan.Warnings = jsonFields(body, plan.Warnings)
	case isForm && utf8.Valid(body):
		fields = formFields("body", string(body))
	case mediaType == "multipart/form-data":
		fields, complete = partFields(body, parameters["boundary"]), false // text can lie between the parts
	}
	if len(fields) > maxFields {
		fields = nil
	}
	if plan.Fields = append(plan.Fields, fields...); len(fields) == 0 || !complete {
		plan.Fields = append(plan.Fields, request.Field{Name: "body", File: bodyFile})
	}
	return nil
}

// linesFirst puts the fields that take one line ahead of those that are quoted, where they could be overlooked.
func linesFirst(fields []request.Field) []request.Field {
	var lines, blocks []request.Field
	for _, field := range fields {
		if field.Quoted || field.File != "" {
			blocks = append(blocks, field)
		} else {
			lines = append(lines, field)
		}
	}
	return append(lines, blocks...)
}

// member names a part of parent, so that no name can pass for another.
func member(parent, name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	}) {
		name = strconv.Quote(name)
	}
	return parent + "." + name
}

func formFields(parent, form string) []request.Field {
	unescape := func(escaped string) string {
		if text, err := url.QueryUnescape(escaped); err == nil && utf8.ValidString(text) {
			return text
		}
		return escaped
	}
	var fields []request.Field
	for pair := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		fields = append(fields, request.Field{Name: member(parent, unescape(name)), Value: unescape(value), Quoted: true})
	}
	return fields
}

// partFields returns the parts of a multipart form that are text.
func partFields(body []byte, boundary string) []request.Field {
	var fields []request.Field
	for parts := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := parts.NextRawPart()
		if err != nil {
			return fields
		}
		if value, err := io.ReadAll(part); err == nil && utf8.Valid(value) {
			fields = append(fields, request.Field{Name: member("body", part.FormName()), Value: string(value), Quoted: true})
		}
	}
}

// jsonFields returns a field for each value in a document, or none if that cannot be done faithfully.
func jsonFields(body []byte, warnings []string) ([]request.Field, []string) {
	f := flattener{dec: jsontext.NewDecoder(bytes.NewBuffer(body))}
	if f.value("body") != nil {
		return nil, warnings
	}
	if f.twins {
		warnings = append(warnings, "Some keys of its JSON differ only in case; the server may obey either.")
	}
	return f.fields, warnings
}

type flattener struct {
	dec    *jsontext.Decoder
	fields []request.Field
	twins  bool
}

func (f *flattener) value(name string) error {
	if len(name) > maxName || len(f.fields) > maxFields {
		return errors.New("too large")
	}
	token, err := f.dec.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case '{':
		return f.members(name, "{}")
	case '[':
		return f.members(name, "[]")
	default:
		f.fields = append(f.fields, request.Field{Name: name, Value: token.String(), Quoted: token.Kind() == '"'})
		return nil
	}
}

// members reads the rest of an object or array, which is shown as brackets if it is empty.
func (f *flattener) members(name, brackets string) error {
	var keys strictjson.Keys
	n := 0
	for ; f.dec.PeekKind() != jsontext.Kind(brackets[1]); n++ {
		child := fmt.Sprintf("%s[%d]", name, n)
		if brackets == "{}" {
			token, err := f.dec.ReadToken()
			if err != nil {
				return err
			}
			key := token.String()
			_, twin := keys.Add(key)
			f.twins, child = f.twins || twin != nil, member(name, key)
		}
		if err := f.value(child); err != nil {
			return err
		}
	}
	if n == 0 {
		f.fields = append(f.fields, request.Field{Name: name, Value: brackets})
	}
	_, err := f.dec.ReadToken()
	return err
}
