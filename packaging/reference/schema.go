package reference

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the JSON Schema, in the draft that editors of TOML read.
func (f File) Schema() ([]byte, error) {
	schema := f.schema()
	schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", "porta.toml"
	encoded, err := json.MarshalIndent(schema, "", " ")
	return append(encoded, '\n'), err
}

func (s shape) schema() *jsonschema.Schema {
	switch {
	case s.scalar != nil:
		return new(s.scalar.schema)
	case s.list != nil:
		return &jsonschema.Schema{Type: "array", Items: s.list.schema()}
	case s.byName != nil:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: s.byName.schema()}
	}
	nothing := &jsonschema.Schema{Not: &jsonschema.Schema{}}
	table := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing}
	for _, k := range s.keys {
		property := k.schema()
		property.Description = k.meaning
		if k.preset != nil {
			property.Default, _ = json.Marshal(k.preset) // It is a scalar.
		}
		table.Properties[k.name], table.PropertyOrder = property, append(table.PropertyOrder, k.name)
	}
	return table
}
