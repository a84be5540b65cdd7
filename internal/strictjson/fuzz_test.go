package strictjson_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"porta/internal/strictjson"
)

// FuzzParse holds that whatever is read means the same to encoding/json, and has no keys that it could confuse.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0,1.5e3,null,true],"b":{"é":"\ud83d\ude00\n"}}`, `{"k":1,"\u212a":2}`, `[9223372036854775808]`, `"\\u"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		strict, err := strictjson.Parse(data)
		if err != nil {
			return
		}
		var lax any
		if err := json.Unmarshal(data, &lax); err != nil || !agree(strict, lax) {
			t.Fatalf("it is %#v, and to encoding/json %#v, %v", strict, lax, err)
		}
	})
}

func agree(strict, lax any) bool {
	switch strict := strict.(type) {
	case int64:
		return float64(strict) == lax
	case []any:
		list, isList := lax.([]any)
		return isList && slices.EqualFunc(strict, list, agree)
	case map[string]any:
		for key := range strict {
			for other := range strict {
				if key != other && strings.EqualFold(key, other) {
					return false
				}
			}
		}
		object, isObject := lax.(map[string]any)
		return isObject && maps.EqualFunc(strict, object, agree)
	}
	return strict == lax
}
