package audit_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"porta/internal/audit"
	"porta/test/property"
)

func TestACallIsReadAsItWasEncoded(t *testing.T) {
	property.Check(t, 200, func(t *rapid.T) {
		call := rapid.Make[audit.Call]().Draw(t, "call")
		var read audit.Call
		if err := json.Unmarshal([]byte(call.Encode()), &read); err != nil {
			t.Fatal(err)
		}
		got, _ := json.Marshal(read)
		if want, _ := json.Marshal(call); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
