package mcp

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

// FuzzOneReading holds that what is passed on is one line, and says to a lax parser what porta read.
func FuzzOneReading(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":` + "\r\n" + `[1e2,"\n"]}}}`,
		`{"jsonrpc":"2.0","id":"x","method":"m","params":{"name":"read","NAME":"delete"}}`,
		`{"jsonrpc":"2.0","method":"m","params":{"Name":"a"},"extra":1}`,
		`{"jsonrpc":"2.0","id":2,"result":{ "content" : [] }}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"m","data":[` + "\n" + `]}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		line := m.Encode()
		if bytes.IndexAny(line, "\r\n") != len(line)-1 {
			t.Fatalf("%q is not one line", line)
		}
		var lax struct {
			Method string
			Params map[string]any
		}
		if json.Unmarshal(line, &lax) != nil { // A number can be too large for it.
			return
		}
		if lax.Method != m.Method || m.Method != "" && len(lax.Params) != len(m.Params) {
			t.Fatalf("%q is read as %+v", line, lax)
		}
		for name, value := range lax.Params {
			var read any
			if err := json.Unmarshal(m.Params.Get(name), &read); err != nil || !reflect.DeepEqual(read, value) {
				t.Fatalf("%s is %v to porta, and %v to another", name, read, value)
			}
		}
	})
}
