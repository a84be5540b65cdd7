package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/config"
	"porta/internal/mcp"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// Argument is one NAME=VALUE or NAME=@FILE of a command line.
type Argument struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
	// File is the base name of the file that Value was read from, if any.
	File string `json:"file,omitempty"`
}

// bindWords gives call a command line's arguments, each typed as the tool declares it. Plan judges their values.
func (t *Tool) bindWords(ctx context.Context, call *request.Call, words []Argument) error {
	s, err := t.signature(ctx)
	if err != nil {
		return err
	}
	args := map[string]json.RawMessage{}
	for _, word := range words {
		switch {
		case args[word.Name] != nil:
			return badArgument(word.Name, errors.New("is given twice"))
		case t.Def.Args[word.Name] == config.File && word.File == "":
			return badArgument(word.Name, fmt.Errorf("must be a file, given as %s=@PATH", word.Name))
		case t.Def.Args[word.Name] == config.File:
			args[word.Name] = mcp.Quote(plainFileName(word.File))
			call.Files = append(call.Files, request.NewFile(word.Name, word.Value))
		case !utf8.Valid(word.Value):
			return badArgument(word.Name, errors.New("is not UTF-8 text"))
		default:
			args[word.Name] = t.asJSON(word, s.schema.Properties[word.Name])
		}
	}
	call.Args, err = json.Marshal(args)
	return err
}

func (t *Tool) asJSON(word Argument, schema *jsonschema.Schema) json.RawMessage {
	text := string(word.Value)
	if word.File != "" {
		text = strings.TrimPrefix(text, "\ufeff")
		if argType, typed := t.Def.Args[word.Name]; typed && argType != config.Text {
			text = strings.TrimRight(text, " \t\r\n")
		}
	}
	if schema == nil || schema.Type == "string" || slices.Contains(schema.Types, "string") {
		return mcp.Quote(text)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.AppendInt(nil, n, 10)
	}
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return mcp.Quote(text)
}

// complete parses a call's arguments, puts in those that porta sets whatever the
// model wrote, and freezes files that came as text. The rest keep their very bytes.
func (t *Tool) complete(call *request.Call) (err error) {
	if len(call.Args) == 0 || string(call.Args) == "null" {
		call.Args = json.RawMessage("{}")
	}
	if call.Values == nil {
		if call.Values, err = strictjson.Object(call.Args); err != nil {
			return err
		}
	}
	changes, err := evaluate(t.Def.Setters, policy.Input{Caller: call.Caller, Args: call.Values})
	if err != nil {
		return err
	}
	for name, argType := range t.Def.Args {
		given := slices.ContainsFunc(call.Files, func(f request.File) bool { return f.Name == name })
		if text, isText := call.Values[name].(string); argType == config.File && isText && !given {
			changes[name] = mcp.Quote(plainFileName(name))
			call.Files = append(call.Files, request.NewFile(name, []byte(text)))
		}
	}
	slices.SortFunc(call.Files, func(a, b request.File) int { return strings.Compare(a.Name, b.Name) })
	if len(changes) == 0 {
		return nil
	}
	var args map[string]json.RawMessage
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return err
	}
	maps.Copy(args, changes)
	return setArgs(call, args)
}

func setArgs(call *request.Call, args map[string]json.RawMessage) (err error) {
	if call.Args, err = json.Marshal(args); err == nil {
		call.Values, err = strictjson.Object(call.Args)
	}
	return err
}

// evaluate returns the value of each expression as JSON.
func evaluate(setters map[string]*policy.Expression, in policy.Input) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	for name, setter := range setters {
		value, err := setter.Value(in)
		if err == nil {
			values[name], err = json.Marshal(value)
		}
		if err != nil {
			return nil, fmt.Errorf("`%s` has no value: %w", setter, err)
		}
	}
	return values, nil
}
