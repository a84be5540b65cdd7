package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// signature is what a tool takes.
type signature struct {
	digest   string // Of the server's definition; empty for a tool with typed arguments.
	schema   *jsonschema.Schema
	resolved *jsonschema.Resolved
	listing  Listing
}

// Listing is a tool as a model is shown it, without the arguments that porta sets.
type Listing struct {
	Name        string
	Description string
	InputSchema json.RawMessage
	// MCP is the whole entry for tools/list.
	MCP json.RawMessage
}

// Listing returns the tool as a model is shown it. A tool that is withheld, or
// whose rules do not fit its server's schema, has none and cannot be called.
func (t *Tool) Listing(ctx context.Context) (Listing, error) {
	s, err := t.signature(ctx)
	if err != nil {
		return Listing{}, err
	}
	return s.listing, nil
}

func (t *Tool) signature(ctx context.Context) (s *signature, err error) {
	var def Definition
	if t.Def.MCP != "" {
		pinned, err := t.box.sources.Servers.Definition(ctx, t.Def.MCP, t.Def.Name)
		if err != nil {
			return nil, err
		}
		def = *pinned
	}
	if s := t.known.Load(); s != nil && s.digest == def.Digest {
		return s, nil
	}
	if t.Def.MCP == "" {
		if def.JSON, err = json.Marshal(map[string]*jsonschema.Schema{"inputSchema": schemaOf(t.Def.Args)}); err != nil {
			return nil, err
		}
	}
	if s, err = t.readDefinition(def); err != nil {
		return nil, fmt.Errorf("the tool %s is withheld: %w", t.Name, err)
	}
	t.known.Store(s)
	return s, nil
}

func (t *Tool) readDefinition(def Definition) (s *signature, err error) {
	var entry map[string]json.RawMessage
	s = &signature{digest: def.Digest}
	if err := errors.Join(json.Unmarshal(def.JSON, &entry), json.Unmarshal(entry["inputSchema"], &s.schema)); err != nil || s.schema == nil {
		return nil, errors.Join(errors.New("it has no readable inputSchema"), err)
	}
	if s.resolved, err = s.schema.Resolve(nil); err != nil { // With no loader, it fetches nothing.
		return nil, fmt.Errorf("its schema cannot be checked: %w", err)
	}
	if err := t.checkFit(s.schema); err != nil {
		return nil, err
	}

	s.listing = Listing{Name: t.Name, InputSchema: entry["inputSchema"]}
	_ = json.Unmarshal(entry["description"], &s.listing.Description) // It need have none.
	s.listing.Description = cmp.Or(t.Def.Description, s.listing.Description)
	if len(t.Def.Set) > 0 {
		shown := s.schema.CloneSchemas()
		isSet := func(name string) bool { return t.Def.Setters[name] != nil }
		maps.DeleteFunc(shown.Properties, func(name string, _ *jsonschema.Schema) bool { return isSet(name) })
		shown.Required = slices.DeleteFunc(slices.Clone(shown.Required), isSet)
		if s.listing.InputSchema, err = json.Marshal(shown); err != nil {
			return nil, err
		}
	}
	entry["name"], entry["description"], entry["inputSchema"] = quote(t.Name), quote(s.listing.Description), s.listing.InputSchema
	s.listing.MCP, err = json.Marshal(entry)
	return s, err
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // Any string can be.
	return quoted
}

// checkFit checks what the configuration could not before the schema was known.
func (t *Tool) checkFit(schema *jsonschema.Schema) error {
	for _, p := range t.Def.Confirm.Placeholders() {
		if p.Scope == "args" && worded(schema.Properties[p.Name]) {
			return hint.With(fmt.Errorf("%s in its confirm would put the model's words in the sentence", p),
				"name only facts, the caller, and arguments that are numbers, booleans or enums")
		}
	}
	return nil
}

// worded reports whether a value that fits the schema can hold words of the model's choosing.
func worded(s *jsonschema.Schema) bool {
	return s == nil || s.Enum == nil && !slices.Contains([]string{"integer", "number", "boolean"}, s.Type)
}

func (t *Tool) checkArgs(call request.Call, s *signature) error {
	switch {
	case t.Def.MCP == "":
		return checkTyped(t.Def.Args, call)
	case s.resolved == nil: // An imagined call, with no server to ask.
		return nil
	}
	if err := s.resolved.Validate(call.Values); err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %s", render.Excerpt(err.Error(), 300))
	}
	return checkSpelling(s.schema, call.Values)
}

// checkSpelling refuses a key that is a declared one in another case. The schema
// and the rules would pass it by, and a server that ignores case would obey it.
func checkSpelling(schema *jsonschema.Schema, value any) error {
	if schema == nil {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := checkSpelling(schema.Items, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range value {
			if property, declared := schema.Properties[key]; declared {
				if err := checkSpelling(property, item); err != nil {
					return err
				}
				continue
			}
			folded := strictjson.Fold(key)
			for name := range schema.Properties {
				if strictjson.Fold(name) == folded {
					return badArgument(key, fmt.Errorf("must be spelt %s", name))
				}
			}
		}
	}
	return nil
}

func badArgument(name string, fault error) error {
	return fmt.Errorf("the argument %s %w", render.Excerpt(name, 64), fault)
}
