package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// Headers of Streamable HTTP. The stateless revision repeats parts of the body in the last three.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	headerMethod  = "Mcp-Method"
	headerName    = "Mcp-Name"
	headerParam   = "Mcp-Param-"
)

const base64Start, base64End = "=?base64?", "?="

// Mirror sets the headers that repeat a stateless request. The schema is that of the tool it calls, if any.
func Mirror(header http.Header, m *Message, schema json.RawMessage) {
	for name, value := range mirrored(m.Method, m.Params, schema) {
		if value == nil {
			continue
		}
		text := *value
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || text != strings.TrimSpace(text) || strings.HasPrefix(text, base64Start) {
			text = base64Start + base64.StdEncoding.EncodeToString([]byte(text)) + base64End
		}
		header.Set(name, text)
	}
}

// checkMirror refuses a request that something in front of porta may have routed as another.
func checkMirror(header http.Header, method string, params Object, schema json.RawMessage) error {
	for name, want := range mirrored(method, params, schema) {
		got := header.Values(name)
		if want == nil && len(got) == 0 || want != nil && len(got) == 1 && says(got[0], *want) {
			continue
		}
		return Errorf(CodeHeaderMismatch, "the header %s is missing, or does not agree with the body", name)
	}
	return nil
}

func says(header, want string) bool {
	if encoded, ok := strings.CutPrefix(header, base64Start); ok && strings.HasSuffix(encoded, base64End) {
		text, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, base64End))
		return err == nil && string(text) == want
	}
	return header == want
}

// mirrored returns what each header must say, and nil for one that must be absent.
func mirrored(method string, params Object, schema json.RawMessage) map[string]*string {
	values := map[string]*string{headerMethod: &method}
	switch method {
	case "tools/call", "prompts/get":
		values[headerName] = new(params.Text("name"))
	case "resources/read":
		values[headerName] = new(params.Text("uri"))
	}
	if bytes.Contains(schema, []byte("x-mcp-header")) {
		root, _ := Split(schema)
		mirrorArguments(values, root, params.Object("arguments"))
	}
	return values
}

func mirrorArguments(values map[string]*string, schema, args Object) {
	properties := schema.Object("properties")
	for _, p := range properties {
		property := properties.Object(p.Name)
		if name := property.Text("x-mcp-header"); name != "" {
			values[headerParam+name] = scalar(args.Get(p.Name))
		} else if property.Get("properties") != nil {
			mirrorArguments(values, property, args.Object(p.Name))
		}
	}
}

func scalar(value json.RawMessage) *string {
	switch text := string(value); {
	case strings.HasPrefix(text, `"`):
		return new(Unquote(value))
	case text == "true" || text == "false":
		return &text
	}
	if n, err := strconv.ParseFloat(string(value), 64); err == nil {
		return new(strconv.FormatFloat(n, 'f', -1, 64))
	}
	return nil
}
