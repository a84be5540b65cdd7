package strictjson_test

import (
	"reflect"
	"strings"
	"testing"

	"porta/internal/strictjson"
)

func TestObject(t *testing.T) {
	got, err := strictjson.Object([]byte(` {"a": [9007199254740993, 1.5, 1e2, null, true], "b": {"A": "\u00e9"}} `))
	want := map[string]any{"a": []any{int64(9007199254740993), 1.5, 100.0, nil, true}, "b": map[string]any{"A": "é"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhatHasTwoReadingsIsRefused(t *testing.T) {
	for _, text := range []string{
		`{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `{"name":1,"NAME":2}`, `{"x":[{"s":1,"ſ":2}]}`, `{"k":1,"\u212a":2}`,
		`{"a":"\ud800"}`, "{\"a\":\"\xff\"}", `{"a":1e999}`, `{} {}`, `{"a":[`, `[]`, ``,
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`,
	} {
		if got, err := strictjson.Object([]byte(text)); err == nil {
			t.Errorf("%s was read as %v", text, got)
		}
	}
}
