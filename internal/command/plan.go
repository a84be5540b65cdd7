// Package command is the tool that runs one of the owner's programs: outside
// the walls, in an empty folder, and never through a shell.
package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/template"
)

// maxWord is a little under the longest word that Linux passes to a program.
const maxWord = 120 << 10

// Tool is one [tools.NAME] table with a command.
type Tool struct {
	name string
	def  config.Tool
	cfg  *config.Config
}

// Find returns the configured tool of that name, or door.ErrNoTool.
func Find(cfg *config.Config, name string) (Tool, error) {
	def, found := cfg.Tools[name]
	if found {
		return Tool{name, def, cfg}, nil
	}
	mend := "this workspace has no tools; its owner can add one to porta.toml, under [tools.NAME]"
	if len(cfg.Tools) > 0 {
		mend = config.Suggest(name, slices.Collect(maps.Keys(cfg.Tools)))
	}
	return Tool{}, hint.With(door.ErrNoTool, "%s", mend)
}

// Plan implements door.Tool.
func (t Tool) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	values, err := t.check(call)
	if err == nil {
		err = t.checkWords(values)
	}
	if err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	definition, err := json.Marshal(t.def)
	return request.Plan{
		Sentence:    t.sentence(values),
		Destination: t.def.Command[0],
		Definition:  request.Digest(definition),
		Fields:      t.fields(values),
	}, t.def.Rule, err
}

// checkWords refuses values that would make an option of a word that is none.
func (t Tool) checkWords(values map[string]string) error {
	for _, word := range t.def.Command {
		placeholders := template.Template(word).Placeholders()
		switch filled := fill(template.Template(word), values); {
		case len(placeholders) == 0:
		case strings.HasPrefix(filled, "-") && !strings.HasPrefix(word, "-"):
			return t.badArgument(placeholders[0].Name, errors.New(`must not start with "-": the program could take it for an option`))
		case len(filled) > maxWord:
			return t.badArgument(placeholders[0].Name, fmt.Errorf("must be under %d KiB, since it goes on a command line", maxWord>>10))
		}
	}
	return nil
}

func fill(t template.Template, values map[string]string) string {
	return t.Fill(func(p template.Placeholder) string { return values[p.Name] })
}

func (t Tool) sentence(values map[string]string) string {
	if t.def.Confirm != "" {
		return fill(t.def.Confirm, values)
	}
	consequence := map[policy.Effect]string{
		policy.Read:         "It only reads.",
		policy.Write:        "This can be taken back.",
		policy.Irreversible: "This cannot be taken back.",
		policy.Delete:       fmt.Sprintf("It deletes the %s named below, and this cannot be taken back.", t.def.Target),
	}
	return fmt.Sprintf("Run the tool %s, outside the walls. %s", t.name, consequence[t.def.Effect])
}

// fields shows the owner's templates, then the values that go into them: the target first, long ones last.
func (t Tool) fields(values map[string]string) []request.Field {
	fields := []request.Field{{Name: "command", Value: render.Command(t.def.Command)}}
	if t.def.Stdin != "" {
		fields = append(fields, request.Field{Name: "input", Value: render.Line(string(t.def.Stdin))})
	}
	rank := func(name string) int {
		if name == t.def.Target {
			return -1
		}
		return slices.Index([]config.ArgType{config.Int, config.Bool, config.Email, config.Line, config.Text, config.File}, t.def.Args[name])
	}
	for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		argType := t.def.Args[name]
		fields = append(fields, request.Field{Name: name, Value: values[name], Quoted: argType.Worded()})
		if argType == config.File {
			fields = append(fields, request.Field{Name: name, File: name})
		}
	}
	return fields
}
