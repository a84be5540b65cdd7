package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/hint"
	"porta/internal/mcp"
	"porta/internal/render"
	"porta/internal/request"
)

// signature is what a tool takes.
type signature struct {
	digest  string // Of the server's definition; empty for a tool with typed arguments.
	schema  *jsonschema.Schema
	checker *checker // Nil for a tool with typed arguments, and for an imagined call.
	// listing is made when it is first asked for, which a single call never does.
	listing func() (Listing, error)
	// fault is why the tool is withheld, if it is.
	fault error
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
	return s.listing()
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
		return s, s.fault
	}
	if s, err = t.readDefinition(def); err != nil {
		s = &signature{digest: def.Digest, fault: fmt.Errorf("the tool %s is withheld: %w", t.Name, err)}
		if t.box.Withheld != nil {
			t.box.Withheld(s.fault)
		}
	}
	t.known.Store(s)
	return s, s.fault
}

func (t *Tool) readDefinition(def Definition) (_ *signature, err error) {
	s, entry := &signature{digest: def.Digest}, map[string]json.RawMessage{}
	s.listing = sync.OnceValues(func() (Listing, error) { return t.list(entry, s.schema) })
	if t.Def.MCP == "" {
		s.schema = schemaOf(t.Def.Args)
		return s, nil
	}
	if err := errors.Join(json.Unmarshal(def.JSON, &entry), json.Unmarshal(entry["inputSchema"], &s.schema)); err != nil || s.schema == nil {
		return nil, errors.Join(errors.New("it has no readable inputSchema"), err)
	}
	if s.checker, err = newChecker(s.schema, t.Def.Named); err != nil {
		return nil, fmt.Errorf("its schema cannot be checked: %w", err)
	}
	return s, t.checkFit(s.checker)
}

// list makes a Listing of a server's entry, which it changes. A tool with typed arguments has an empty one.
func (t *Tool) list(entry map[string]json.RawMessage, schema *jsonschema.Schema) (l Listing, err error) {
	l = Listing{Name: t.Name, Description: cmp.Or(t.Def.Description, mcp.Unquote(entry["description"])), InputSchema: entry["inputSchema"]}
	if len(t.Def.Set) > 0 {
		schema, l.InputSchema = schema.CloneSchemas(), nil
		isSet := func(name string) bool { return t.Def.Setters[name] != nil }
		maps.DeleteFunc(schema.Properties, func(name string, _ *jsonschema.Schema) bool { return isSet(name) })
		schema.Required = slices.DeleteFunc(slices.Clone(schema.Required), isSet)
	}
	if l.InputSchema == nil {
		if l.InputSchema, err = json.Marshal(schema); err != nil {
			return l, err
		}
	}
	entry["name"], entry["description"], entry["inputSchema"] = mcp.Quote(l.Name), mcp.Quote(l.Description), l.InputSchema
	l.MCP, err = json.Marshal(entry)
	return l, err
}

// checkFit checks what the configuration could not before the schema was known.
func (t *Tool) checkFit(schema *checker) error {
	for _, sentence := range t.Def.Confirmations() {
		for _, p := range sentence.Placeholders() {
			if p.Scope == "args" && schema.worded(p.Name) {
				return hint.With(fmt.Errorf("%s in its confirm would put the model's words in the sentence", p),
					"name only facts, the caller, and arguments that are numbers, booleans or enums")
			}
		}
	}
	return nil
}

func (t *Tool) checkArgs(call request.Call, s *signature) error {
	switch {
	case t.Def.MCP == "":
		return checkTyped(t.Def.Args, call)
	case s.checker == nil: // An imagined call, with no server to ask.
		return nil
	}
	return s.checker.check(call.Values, len(call.Args))
}

func badArgument(name string, fault error) error {
	return fmt.Errorf("the argument %s %w", render.Excerpt(name, 64), fault)
}
