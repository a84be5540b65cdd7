package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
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

// Argument is one NAME=VALUE or NAME=@FILE of a command line.
type Argument struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
	// File is the base name of the file that Value was read from, if any.
	File string `json:"file,omitempty"`
}

// Bind puts a command line's arguments into call, typed as the tool declares them. Plan judges their values.
func (t Tool) Bind(call *request.Call, arguments []Argument) error {
	values := map[string]any{}
	for _, arg := range slices.SortedFunc(slices.Values(arguments), func(a, b Argument) int { return strings.Compare(a.Name, b.Name) }) {
		if _, twice := values[arg.Name]; twice {
			return fmt.Errorf("the argument %s is given twice", render.Excerpt(arg.Name, 64))
		}
		argType := t.def.Args[arg.Name]
		value, err := typed(argType, arg)
		if err != nil {
			return t.badArgument(arg.Name, err)
		}
		values[arg.Name] = value
		if argType == config.File {
			call.Files = append(call.Files, request.NewFile(arg.Name, arg.Value))
		}
	}
	var err error
	call.Args, err = json.Marshal(values)
	return err
}

func typed(argType config.ArgType, arg Argument) (any, error) {
	if argType == config.File {
		if arg.File == "" {
			return nil, fmt.Errorf("must be a file, given as %s=@PATH", arg.Name)
		}
		return plainFileName(arg.File), nil
	}
	if !utf8.Valid(arg.Value) {
		return nil, errors.New("is not UTF-8 text")
	}
	text := string(arg.Value)
	if arg.File != "" {
		text = strings.TrimPrefix(text, "\ufeff")
		if argType != config.Text {
			text = strings.TrimRight(text, "\r\n")
		}
	}
	if n, err := strconv.ParseInt(text, 10, 64); argType == config.Int && err == nil {
		return n, nil
	}
	if argType == config.Bool && (text == "true" || text == "false") {
		return text == "true", nil
	}
	return text, nil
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

// check returns each argument as text, provided that all are there and of their types.
func (t Tool) check(call request.Call) (map[string]string, error) {
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(call.Args, &raw); err != nil {
		return nil, errors.New("the arguments are not a JSON object")
	}
	if int64(len(call.Args))+call.FileBytes() > MaxBytes {
		return nil, fmt.Errorf("the arguments come to more than %d MiB", MaxBytes>>20)
	}
	for name := range raw {
		if _, known := t.def.Args[name]; !known {
			return nil, t.badArgument(name, errors.New("is not one of this tool's"))
		}
	}
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(t.def.Args)) {
		value, err := checkValue(t.def.Args[name], raw[name])
		if err == nil && name == t.def.Target && (value == "" || strings.ContainsAny(value, "*?[{")) {
			err = errors.New("must name one thing, with no wildcard: each deletion is its own request")
		}
		if err != nil {
			return nil, t.badArgument(name, err)
		}
		values[name] = value
	}
	return values, nil
}

func checkValue(argType config.ArgType, raw json.RawMessage) (string, error) {
	literal := string(raw)
	switch {
	case raw == nil || literal == "null":
		return "", errors.New("is missing")
	case argType == config.Int:
		if n, err := strconv.ParseInt(literal, 10, 64); err != nil || n > maxInt || n < -maxInt {
			return "", errors.New("must be a whole number of at most 15 digits")
		}
		return literal, nil
	case argType == config.Bool:
		if literal != "true" && literal != "false" {
			return "", errors.New("must be true or false")
		}
		return literal, nil
	}
	var text string
	switch {
	case json.Unmarshal(raw, &text) != nil:
		return "", errors.New("must be text")
	case argType == config.Text && (len(text) > maxText || strings.ContainsRune(text, 0)):
		return "", fmt.Errorf("must be text of at most %d MiB, with no NUL", maxText>>20)
	case argType == config.Line && (len(text) > maxLine || strings.ContainsFunc(text, breaksLine)):
		return "", fmt.Errorf("must be one line of at most %d KiB, with no control character", maxLine>>10)
	case argType == config.Email && !isOneAddress(text):
		return "", errors.New("must be one plain address, such as name@example.com")
	case argType == config.File && text != plainFileName(text):
		return "", errors.New("must be a plain file name")
	}
	return text, nil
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

func (t Tool) badArgument(name string, fault error) error {
	return hint.With(fmt.Errorf("the argument %s %w", render.Excerpt(name, 64), fault), "call it as: %s", Usage(t.name, t.def))
}

// Usage returns the command line that calls a tool, with each argument's type for its value.
func Usage(name string, def config.Tool) string {
	words := []string{"porta call", name}
	for _, arg := range slices.Sorted(maps.Keys(def.Args)) {
		words = append(words, arg+"="+strings.Replace(strings.ToUpper(string(def.Args[arg])), "FILE", "@FILE", 1))
	}
	return strings.Join(words, " ")
}
