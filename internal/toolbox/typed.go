package toolbox

import (
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/config"
	"porta/internal/request"
)

// Limits on the arguments of one call.
const (
	MaxBytes = 32 << 20 // All of them together, files included.
	maxText  = 1 << 20
	maxLine  = 8 << 10
	// maxInt is the largest whole number that every reader of JSON gets exactly.
	maxInt = 1<<53 - 1
)

// schemaOf tells a model what checkTyped accepts.
func schemaOf(types map[string]config.ArgType) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type: "object", Properties: map[string]*jsonschema.Schema{}, Required: slices.Sorted(maps.Keys(types)),
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for name, argType := range types {
		schema.Properties[name] = map[config.ArgType]*jsonschema.Schema{
			config.Email: {Type: "string", Description: "One plain e-mail address."},
			config.Line:  {Type: "string", Description: "One line of text."},
			config.Text:  {Type: "string"},
			config.Int:   {Type: "integer"},
			config.Bool:  {Type: "boolean"},
			config.File:  {Type: "string", Description: "The content of a file, not its path."},
		}[argType]
	}
	return schema
}

// checkTyped checks that a call has every declared argument, each of its type, and no other.
func checkTyped(types map[string]config.ArgType, call request.Call) error {
	if int64(len(call.Args))+call.FileBytes() > MaxBytes {
		return fmt.Errorf("the arguments come to more than %d MiB", MaxBytes>>20)
	}
	for name := range call.Values {
		if _, known := types[name]; !known {
			return badArgument(name, errors.New("is not one of this tool's"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if err := checkValue(types[name], call.Values[name]); err != nil {
			return badArgument(name, err)
		}
	}
	return nil
}

func checkValue(argType config.ArgType, value any) error {
	text, isText := value.(string)
	n, isInt := value.(int64)
	_, isBool := value.(bool)
	switch {
	case value == nil:
		return errors.New("is missing")
	case argType == config.Int && (!isInt || n > maxInt || n < -maxInt):
		return errors.New("must be a whole number of at most 15 digits")
	case argType == config.Bool && !isBool:
		return errors.New("must be true or false")
	case argType.Worded() && !isText:
		return errors.New("must be text")
	case argType == config.Text && (len(text) > maxText || strings.ContainsRune(text, 0)):
		return fmt.Errorf("must be text of at most %d MiB, with no NUL", maxText>>20)
	case argType == config.Line && (len(text) > maxLine || strings.ContainsFunc(text, breaksLine)):
		return fmt.Errorf("must be one line of at most %d KiB, with no control character", maxLine>>10)
	case argType == config.Email && !isOneAddress(text):
		return errors.New("must be one plain address, such as name@example.com")
	case argType == config.File && text != plainFileName(text):
		return errors.New("must be a plain file name")
	}
	return nil
}

func breaksLine(r rune) bool {
	return unicode.IsControl(r) && r != '\t' || unicode.In(r, unicode.Zl, unicode.Zp)
}

// isOneAddress is narrower than the standard, which lets an address name a route, a file or a pipe.
func isOneAddress(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@._+-'"
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text && len(text) <= 254 && strings.Trim(text, allowed) == "" && text[0] != '-'
}

// plainFileName keeps of a name what no program reads as anything but a name.
func plainFileName(name string) string {
	plain := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name))
	const maxRunes = 60
	if name := strings.TrimLeft(string(plain[max(0, len(plain)-maxRunes):]), ".-"); name != "" {
		return name
	}
	return "file"
}
