package toolbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/template"
)

func (t *Tool) ownSentence() string {
	consequence := "This cannot be taken back."
	switch t.Def.Effect {
	case policy.Read:
		consequence = "It only reads."
	case policy.Write:
		consequence = "This can be taken back."
	case policy.Delete:
		consequence = "It deletes the " + t.Def.Target + " named below, and this cannot be taken back."
	default:
	}
	if t.Def.Command != nil {
		return "Run the tool " + t.Name + ", outside the walls. " + consequence
	}
	return "Call the tool " + t.Name + " of " + cmp.Or(t.Def.MCP, t.Def.HTTP.API) + ". " + consequence
}

// confirmation fills in the owner's sentence. A gap in it refuses the call.
func (t *Tool) confirmation(in policy.Input) (sentence string, err error) {
	sentence = t.Def.Confirmation(in.Caller.Language).Fill(func(p template.Placeholder) string {
		value, _ := in.Lookup(p.Path())
		switch value.(type) {
		case string, bool, int64, float64:
		default:
			if err = fmt.Errorf("the sentence needs %s, which is missing or is not one value", p); len(in.Facts) > 0 {
				err = &door.FactError{Err: err}
			}
		}
		return plain(value)
	})
	return sentence, err
}

func plain(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}

// fields adds every argument to the backend's own fields: the target first, long ones last.
func (t *Tool) fields(fields []request.Field, call request.Call, s *signature) []request.Field {
	var written map[string]json.RawMessage
	_ = json.Unmarshal(call.Args, &written) // They have been parsed before.
	rank := func(name string) int {
		if name == t.Def.Target {
			return -2
		}
		return slices.Index([]config.ArgType{config.Int, config.Bool, config.Email, config.Line, config.Text, config.File}, t.Def.Args[name])
	}
	for _, name := range slices.SortedFunc(maps.Keys(written), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		field := request.Field{Name: name, Quoted: !t.setsAlone(name) && t.worded(name, s)}
		if text, isText := call.Values[name].(string); isText {
			field.Value = text
		} else {
			indented, _ := json.MarshalIndent(written[name], "", "  ") // Numbers stay as written.
			field.Value = string(indented)
		}
		if s.schema.Properties[name] == nil {
			field.Name = "undeclared argument " + strconv.Quote(name)
		}
		fields = append(fields, field)
		if t.Def.Args[name] == config.File {
			fields = append(fields, request.Field{Name: name, File: name})
		}
	}
	return fields
}

// worded reports whether an argument can hold words of the model's choosing.
func (t *Tool) worded(name string, s *signature) bool {
	if t.Def.MCP == "" {
		return t.Def.Args[name].Worded()
	}
	return s.checker.worded(name)
}

// setsAlone reports whether porta sets an argument, and from none of the model's.
func (t *Tool) setsAlone(name string) bool {
	setter := t.Def.Setters[name]
	return setter != nil && !setter.ReadsArgs()
}
