package toolbox

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/strictjson"
)

func TestArgumentsThatFittedExcuseNoOthers(t *testing.T) {
	const properties = `"properties": {"a": {"type": "string"}, "n": {"type": "integer"}, "short": {"maxLength": 1}}`
	for schema, calls := range map[string][][2]string{
		`{"required": ["a"], ` + properties + `}`: {
			{`{"a": "x"}`, `{"a": 1}`},
			{`{"a": "x", "n": 1}`, `{"n": 1}`},
			{`{"a": "x", "n": 1.0}`, `{"a": "x", "n": 1.5}`},
			{`{"a": "x", "short": "y"}`, `{"a": "x", "short": "yy"}`},
			{`{"a": "x"}`, `{"a": "x", "N": 1}`},
			{`{"a": "x"}`, `{}`},
		},
		`{"not": {"properties": {"a": {"const": "y"}}}, ` + properties + `}`: {{`{"a": "x"}`, `{"a": "y"}`}},
	} {
		var parsed jsonschema.Schema
		if err := json.Unmarshal([]byte(schema), &parsed); err != nil {
			t.Fatal(err)
		}
		c, err := newChecker(&parsed, nil)
		if err != nil {
			t.Fatal(err)
		}
		fits := func(args string) bool {
			values, err := strictjson.Object([]byte(args))
			return err == nil && c.check(values, len(args)) == nil
		}
		for _, call := range calls {
			if good, bad := call[0], call[1]; !fits(good) || fits(bad) {
				t.Errorf("%s does not take %s, or then takes %s", schema, good, bad)
			}
		}
	}
}
