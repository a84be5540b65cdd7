package gateway

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/httpguard"
	"porta/internal/token"
)

func (g *gateway) openAPIRoutes() []route {
	document := sync.OnceValues(func() (json.RawMessage, error) { return describeAPI(g.routes()) })
	return []route{gives(route{pattern: "GET /v1/openapi.json", name: "getOpenAPI", summary: "This document."},
		func(*exchange) (json.RawMessage, error) { return document() })}
}

// object is any object of the OpenAPI specification.
type object = map[string]any

// specification gathers an OpenAPI document from the routes and the types that they take and give.
type specification struct {
	schemas, security object
	err               error
}

func describeAPI(routes []route) (json.RawMessage, error) {
	s, paths := &specification{schemas: object{}, security: object{}}, map[string]object{}
	health := route{pattern: httpguard.Health, name: "getHealth", summary: "Liveness.", urgent: true, reply: reflect.TypeFor[httpguard.Healthy]()}
	for _, r := range append(routes, health) {
		method, path, _ := strings.Cut(strings.ReplaceAll(r.pattern, "...}", "}"), " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = s.operation(r, path)
	}
	problem := object{httpguard.ProblemType: object{"schema": s.schemaOf(reflect.TypeFor[httpguard.Problem]())}}
	document, err := json.MarshalIndent(object{
		"openapi": "3.1.0",
		"info":    object{"title": "porta serve", "version": "1", "description": "Every reply has its trace id in " + httpguard.TraceHeader + "."},
		"paths":   paths,
		"components": object{"schemas": s.schemas, "securitySchemes": s.security, "responses": object{
			"Problem": object{"description": "An RFC 9457 problem document.", "content": problem},
		}},
	}, "", "  ")
	return document, cmp.Or(s.err, err)
}

func (s *specification) operation(r route, path string) object {
	success := object{"description": http.StatusText(cmp.Or(r.status, http.StatusOK))}
	if r.reply != nil {
		success["content"] = s.asJSON(r.reply)
	} else if r.mediaType != "" {
		success["content"] = object{r.mediaType: object{}}
	}
	responses := object{strconv.Itoa(cmp.Or(r.status, http.StatusOK)): success}
	operation := object{"operationId": r.name, "summary": r.summary, "responses": responses, "security": s.securityOf(r.roles)}
	if r.body != nil {
		operation["requestBody"] = object{"required": true, "content": s.asJSON(r.body)}
	}
	if parameters := parametersOf(r, path); parameters != nil {
		operation["parameters"] = parameters
	}
	for status, meaning := range problemsOf(r) {
		responses[strconv.Itoa(status)] = object{"$ref": "#/components/responses/Problem", "description": meaning}
	}
	return operation
}

// problemsOf adds to a route's own problems those of the guard, the token and the body.
func problemsOf(r route) map[int]string {
	problems := map[int]string{http.StatusForbidden: "The Host, the Origin or the token is not allowed this."}
	if r.roles != nil {
		problems[http.StatusUnauthorized] = "The token is missing, unknown, revoked or expired."
		problems[http.StatusTooManyRequests] = "Too many requests; see Retry-After."
		problems[http.StatusInternalServerError] = "A fault of porta's own."
	}
	if !r.urgent {
		problems[http.StatusServiceUnavailable] = overloaded
	}
	if r.body != nil || r.query != nil {
		problems[http.StatusBadRequest] = "The request is malformed."
	}
	if r.body != nil {
		problems[http.StatusRequestEntityTooLarge] = "The body is too large."
	}
	maps.Copy(problems, r.problems)
	return problems
}

func parametersOf(r route, path string) (parameters []object) {
	text := object{"type": "string"}
	for segment := range strings.SplitSeq(path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": text})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		parameters = append(parameters, object{"name": name, "in": "query", "description": r.query[name], "schema": text})
	}
	return parameters
}

func (s *specification) securityOf(roles []token.Role) []object {
	either := []object{}
	for _, role := range roles {
		s.security[string(role)] = object{"type": "http", "scheme": "bearer"}
		either = append(either, object{string(role): []string{}})
	}
	return either
}

func (s *specification) asJSON(t reflect.Type) object {
	return object{"application/json": object{"schema": s.schemaOf(t)}}
}

// schemaOf names a struct's schema after its type, and returns a reference to it.
func (s *specification) schemaOf(t reflect.Type) object {
	raw := reflect.TypeFor[json.RawMessage]()
	switch {
	case t == raw:
		return object{"type": "object"}
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": s.schemaOf(t.Elem())}
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		raw: {}, reflect.TypeFor[time.Time](): {Type: "string", Format: "date-time"},
	}})
	if s.err = cmp.Or(s.err, err); err == nil && schema.Properties["_meta"] != nil {
		schema.Properties["_meta"].AdditionalProperties = nil // MCP leaves it open.
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	s.schemas[name] = schema
	return object{"$ref": "#/components/schemas/" + name}
}
