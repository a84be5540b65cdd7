package relay

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/render"
	"porta/internal/task"
)

// The types of arguments. Their bounds are in schemaOf.
type (
	instruction string
	key         string
	taskID      string
	timeout     int
	wait        int
	cursor      int64
	limit       int
)

const (
	maxWait  = 44 // In seconds. Some clients give up on a call after a minute.
	maxLimit = 100
)

// schemaOf panics if T has no JSON form, which no input can cause.
func schemaOf[T any]() *jsonschema.Schema {
	text := func(most int) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "string", MinLength: new(1), MaxLength: &most}
	}
	whole := func(least, most float64) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "integer", Minimum: &least, Maximum: &most}
	}
	state := &jsonschema.Schema{Type: "string"}
	for _, s := range task.States() {
		state.Enum = append(state.Enum, string(s))
	}
	return must(jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[instruction](): text(task.MaxInstruction),
		reflect.TypeFor[key]():         text(task.MaxID),
		reflect.TypeFor[taskID]():      text(task.MaxID),
		reflect.TypeFor[timeout]():     whole(1, task.MaxTimeout.Seconds()),
		reflect.TypeFor[wait]():        whole(0, maxWait),
		reflect.TypeFor[cursor]():      whole(0, 1<<53-1),
		reflect.TypeFor[limit]():       whole(1, maxLimit),
		reflect.TypeFor[task.State]():  state,
	}}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// effect says whether a tool can change anything.
type effect bool

const (
	reads  effect = false
	writes effect = true
)

// tool is a tool as tools/list gives it, with the way to call it.
type tool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Input       *jsonschema.Schema `json:"inputSchema"`
	Output      *jsonschema.Schema `json:"outputSchema"`
	Annotations map[string]bool    `json:"annotations"`
	// ChatGPT looks for the security in both places.
	security
	Meta security `json:"_meta"`

	call func(ctx context.Context, args map[string]any) (json.RawMessage, error)
}

type security struct {
	Schemes json.RawMessage `json:"securitySchemes"`
}

// declare makes a tool of a function, whose types give its schemas.
func declare[In, Out any](name string, e effect, serve func(context.Context, In) (Out, error), description string) tool {
	signedIn := security{json.RawMessage(`[{"type":"oauth2","scopes":["` + scope + `"]}]`)}
	t := tool{
		Name: name, Description: description, Input: schemaOf[In](), Output: schemaOf[Out](), security: signedIn, Meta: signedIn,
		Annotations: map[string]bool{"readOnlyHint": e == reads, "destructiveHint": e == writes, "openWorldHint": e == writes, "idempotentHint": true},
	}
	input := must(t.Input.Resolve(nil))
	t.call = func(ctx context.Context, args map[string]any) (json.RawMessage, error) {
		// Models write null for an argument that they mean to leave out.
		maps.DeleteFunc(args, func(name string, value any) bool { return value == nil && t.Input.Properties[name] != nil })
		if err := input.Validate(args); err != nil {
			return nil, refuse("the arguments do not fit the tool's schema: %s", briefly(err))
		}
		var in In
		checked, err := json.Marshal(args)
		if err = errors.Join(err, json.Unmarshal(checked, &in)); err != nil {
			return nil, err
		}
		out, err := serve(ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
	return t
}

// briefly keeps both ends of a schema's complaint, which quotes the whole value between the argument and the reason.
func briefly(err error) string {
	const end = 100
	text := []rune(strings.NewReplacer("validating root: ", "", "validating /properties/", "").Replace(err.Error()))
	if len(text) > 3*end {
		return render.Line(string(text[:end]) + "…" + string(text[len(text)-end:]))
	}
	return render.Line(string(text))
}
