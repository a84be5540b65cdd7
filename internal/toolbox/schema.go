package toolbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/render"
	"porta/internal/strictjson"
)

// checker holds arguments to an MCP server's schema.
type checker struct {
	resolved *jsonschema.Resolved
	root     *shape
	outliner outliner
	fitted   atomic.Uint64 // The outline of the last arguments that fitted.
}

// shape is a schema with its references followed. It has every part that may apply to a value, whichever do.
type shape struct {
	*jsonschema.Schema
	properties map[string]*shape
	spellings  map[string]string // The names of keys, by their folded form.
	// same apply to the value itself, members to any of its members, and items to any of its items.
	same, members, items []*shape
	referred             *shape
	base                 string // The $id that its references are relative to.
}

// newChecker also takes the arguments that rules name, which an open schema need not.
func newChecker(schema *jsonschema.Schema, named []string) (c *checker, err error) {
	schema = schema.CloneSchemas()
	if strings.Contains(schema.Schema, "/draft-0") { // The library knows one name for each family of drafts.
		schema.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		schema.Schema = ""
	}
	shapes := &shapes{byAddress: map[string]*shape{}}
	c = &checker{root: shapes.add(schema, "", ""), outliner: newOutliner(schema)}
	if c.resolved, err = schema.Resolve(nil); err != nil { // With no loader, it fetches nothing.
		return nil, err
	}
	for _, name := range named {
		folded := strictjson.Fold(name)
		c.root.spellings[folded] = cmp.Or(c.root.spellings[folded], name)
	}
	return c, shapes.link()
}

// shapes are all the parts of one schema.
type shapes struct {
	all       []*shape
	byAddress map[string]*shape
}

var pointerEscapes = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("~", "~0", "/", "~1") })

func (ss *shapes) add(schema *jsonschema.Schema, base, pointer string) *shape {
	if schema == nil {
		return nil
	}
	s := &shape{Schema: schema, spellings: map[string]string{}}
	ss.all, ss.byAddress[base+"#"+pointer] = append(ss.all, s), s
	id, anchor, _ := strings.Cut(schema.ID, "#")
	if id != "" {
		base, pointer = id, ""
	}
	s.base, ss.byAddress[base+"#"+cmp.Or(schema.Anchor, schema.DynamicAnchor, anchor, pointer)] = base, s
	if _, err := regexp.Compile(schema.Pattern); err != nil { // Such as the lookahead in zod's pattern for an address.
		schema.Pattern = ""
	}

	one := func(keyword string, part *jsonschema.Schema) *shape { return ss.add(part, base, pointer+"/"+keyword) }
	list := func(keyword string, parts []*jsonschema.Schema) (added []*shape) {
		for i, part := range parts {
			added = append(added, one(keyword+"/"+strconv.Itoa(i), part))
		}
		return added
	}
	table := func(keyword string, parts map[string]*jsonschema.Schema) map[string]*shape {
		added := map[string]*shape{}
		for name, part := range parts {
			added[name] = one(keyword+"/"+pointerEscapes().Replace(name), part)
		}
		return added
	}
	values := func(keyword string, parts map[string]*jsonschema.Schema) []*shape {
		return slices.Collect(maps.Values(table(keyword, parts)))
	}
	table("$defs", schema.Defs)
	table("definitions", schema.Definitions)
	s.properties = table("properties", schema.Properties)
	s.same = slices.Concat(list("allOf", schema.AllOf), list("anyOf", schema.AnyOf), list("oneOf", schema.OneOf),
		values("dependentSchemas", schema.DependentSchemas), values("dependencies", schema.DependencySchemas),
		[]*shape{one("not", schema.Not), one("if", schema.If), one("then", schema.Then), one("else", schema.Else)})
	s.members = append(values("patternProperties", schema.PatternProperties), one("propertyNames", schema.PropertyNames),
		one("additionalProperties", schema.AdditionalProperties), one("unevaluatedProperties", schema.UnevaluatedProperties))
	s.items = slices.Concat(list("prefixItems", schema.PrefixItems), list("items", schema.ItemsArray), []*shape{
		one("items", schema.Items), one("additionalItems", schema.AdditionalItems),
		one("contains", schema.Contains), one("unevaluatedItems", schema.UnevaluatedItems),
	})
	for _, parts := range []*[]*shape{&s.same, &s.members, &s.items} {
		*parts = slices.DeleteFunc(*parts, func(part *shape) bool { return part == nil })
	}
	for name := range schema.Properties {
		s.spellings[strictjson.Fold(name)] = name
	}
	return s
}

func (ss *shapes) link() error {
	for _, s := range ss.all {
		for _, ref := range []string{s.DynamicRef, s.Ref} {
			if ref == "" {
				continue
			}
			base, fragment, _ := strings.Cut(ref, "#")
			fragment, _ = url.PathUnescape(fragment) // The library has read it before.
			if s.referred = ss.byAddress[cmp.Or(base, s.base)+"#"+fragment]; s.referred == nil {
				return fmt.Errorf("porta cannot follow the reference %.100q", ref)
			}
			s.same = append(s.same, s.referred)
		}
	}
	return nil
}

// Limits on the work of checking a call. A few lines of schema can ask for any amount, and the library cannot be stopped.
const (
	spareSteps   = 1 << 14
	stepsPerByte = 16
	maxDescent   = 8 * strictjson.MaxDepth
)

var errIntricate = errors.New("the tool's schema is circular, or too intricate to check these arguments against")

// check takes the arguments, and their size as JSON.
func (c *checker) check(args map[string]any, size int) error {
	outline := c.outliner.of(args)
	if outline != 0 && uint64(outline) == c.fitted.Load() {
		return nil
	}
	steps := spareSteps + stepsPerByte*size
	if err := c.root.survey(args, &steps, maxDescent); err != nil {
		return err
	}
	if err := c.resolved.Validate(args); err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %s", render.Excerpt(err.Error(), 300))
	}
	c.fitted.Store(uint64(outline))
	return nil
}

// survey takes at least as many steps as validation would. It refuses a key that is a known one in
// another case: the schema and the rules would pass it by, and a server that ignores case would obey it.
func (s *shape) survey(value any, steps *int, descent int) (err error) {
	if *steps--; *steps < 0 || descent == 0 {
		return errIntricate
	}
	apply := func(value any, parts ...*shape) {
		for _, part := range parts {
			if err == nil {
				err = part.survey(value, steps, descent-1)
			}
		}
	}
	apply(value, s.same...)
	switch value := value.(type) {
	case []any:
		*steps -= len(value)
		for _, item := range value {
			apply(item, s.items...)
		}
	case map[string]any:
		*steps -= len(value)
		for key, member := range value {
			if property := s.properties[key]; property != nil {
				apply(member, property)
			} else if name, known := s.spellings[strictjson.Fold(key)]; known && name != key {
				return badArgument(key, fmt.Errorf("must be spelt %s", name))
			}
			apply(member, s.members...)
		}
	}
	return err
}

// worded reports whether an argument that fits the schema can hold words of the model's choosing.
func (c *checker) worded(name string) bool {
	steps := maxDescent
	return c == nil || c.root.Ref != "" || !c.root.properties[name].wordless(&steps)
}

func (s *shape) wordless(steps *int) bool {
	if *steps--; s == nil || *steps < 0 {
		return false
	}
	if s.Ref != "" { // In older drafts it overrides all beside it.
		return s.referred.wordless(steps)
	}
	types := s.Types
	if s.Type != "" {
		types = []string{s.Type}
	}
	holdsWords := func(t string) bool { return t == "string" || t == "array" || t == "object" }
	if s.Enum != nil || s.Const != nil || len(types) > 0 && !slices.ContainsFunc(types, holdsWords) {
		return true
	}
	all, choices := s.same[:len(s.AllOf)], s.same[len(s.AllOf):][:len(s.AnyOf)+len(s.OneOf)]
	return slices.ContainsFunc(all, func(part *shape) bool { return part.wordless(steps) }) ||
		len(choices) > 0 && !slices.ContainsFunc(choices, func(part *shape) bool { return !part.wordless(steps) })
}
