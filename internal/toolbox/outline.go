package toolbox

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// An outline says which arguments a call has, and of which kind each is. Where a schema
// asks about nothing else, the calls of one outline all fit it, or none does.
type outline uint64

// bitsOfKind is the room for one argument in an outline.
const bitsOfKind = 2

// outliner has the place in an outline of each argument whose value the schema does not look at.
type outliner map[string]int

func newOutliner(schema *jsonschema.Schema) outliner {
	if !asksOnlyKinds(schema) {
		return nil
	}
	places := outliner{}
	for name, property := range schema.Properties {
		if asksOnlyKinds(property) && len(places) < 64/bitsOfKind {
			places[name] = len(places) * bitsOfKind
		}
	}
	return places
}

func asksOnlyKinds(schema *jsonschema.Schema) bool {
	return schema != nil && reflect.DeepEqual(*schema, jsonschema.Schema{
		Schema: schema.Schema, Title: schema.Title, Description: schema.Description, Type: schema.Type, Types: schema.Types,
		Properties: schema.Properties, PropertyOrder: schema.PropertyOrder, Required: schema.Required,
		AdditionalProperties: schema.AdditionalProperties,
	})
}

// of returns zero if more than their outline may decide whether args fit.
func (places outliner) of(args map[string]any) (o outline) {
	for name, value := range args {
		var kind outline
		switch value.(type) {
		case string:
			kind = 1
		case int64:
			kind = 2
		case bool:
			kind = 3
		}
		place, known := places[name]
		if !known || kind == 0 {
			return 0
		}
		o |= kind << place
	}
	return o
}
