package served

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/test/rig"
)

type content map[string]struct{ Schema *jsonschema.Schema }

type response struct {
	Ref     string `json:"$ref"`
	Content content
}

type operation struct{ Responses map[string]response }

// specification routes a request to its operation.
type specification struct {
	routes     http.ServeMux
	operations map[string]operation
	schemas    map[string]*jsonschema.Schema
	problem    response
}

var published = sync.OnceValues(func() (*specification, error) {
	text, err := os.ReadFile(filepath.Join(rig.Repository(), "docs/reference/openapi.json"))
	if err != nil {
		return nil, err
	}
	var document struct {
		Paths      map[string]map[string]operation
		Components struct {
			Schemas   map[string]*jsonschema.Schema
			Responses map[string]response
		}
	}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(text), "#/components/schemas/", "#/$defs/")), &document); err != nil {
		return nil, err
	}
	s := &specification{operations: map[string]operation{}, schemas: document.Components.Schemas, problem: document.Components.Responses["Problem"]}
	for path, methods := range document.Paths {
		for method, op := range methods {
			pattern := strings.ToUpper(method) + " " + path
			s.routes.Handle(pattern, http.NotFoundHandler())
			s.operations[pattern] = op
		}
	}
	return s, nil
})

// documented fails if a reply's status, type or body is not one that its operation lists. What MCP and the models' APIs say is their own.
func documented(r *http.Request, reply Reply) error {
	s, err := published()
	switch {
	case err != nil:
		return err
	case reply.Header.Get("X-Trace-Id") == "":
		return errors.New("it has no trace id")
	case r.URL.Path == "/mcp" || strings.HasPrefix(r.URL.Path, "/v1/apis/") || r.Method == http.MethodOptions:
		return nil
	}
	_, pattern := s.routes.Handler(r)
	expected, listed := s.operations[pattern].Responses[strconv.Itoa(reply.Status)]
	if expected.Ref != "" || pattern == "" {
		expected = s.problem
	} else if !listed {
		return errors.New("the status is not listed")
	}
	if expected.Content == nil && reply.Body == "" {
		return nil
	}
	media, listed := expected.Content[reply.Header.Get("Content-Type")]
	if !listed {
		return errors.New("the media type is not listed")
	}
	if media.Schema == nil {
		return nil
	}
	resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{media.Schema}, Defs: s.schemas}).Resolve(nil)
	if err != nil {
		return err
	}
	var body any
	if err := json.Unmarshal([]byte(reply.Body), &body); err != nil {
		return err
	}
	return resolved.Validate(body)
}
