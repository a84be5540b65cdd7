package forge

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"porta/internal/egress"
	"porta/internal/route"
)

// maxTokens bounds a GraphQL document, and with it the depth of every walk over one.
const maxTokens = 15_000

// SplitGraphQL gives a meaning to a rule for a path ending in /graphql that
// stands in both an API's allow and its ask: queries pass, and a mutation asks.
func SplitGraphQL(api egress.API) []egress.API {
	graph := api
	graph.Allow, graph.Ask = nil, slices.DeleteFunc(slices.Clone(api.Ask), func(rule route.Rule) bool {
		inBoth := slices.ContainsFunc(api.Allow, func(other route.Rule) bool { return other.String() == rule.String() })
		return !inBoth || rule.Method() != http.MethodPost || !strings.HasSuffix(rule.String(), "/graphql")
	})
	if len(graph.Ask) == 0 {
		return []egress.API{api}
	}
	graph.Screen = func(r *egress.Request) (reads bool, err error) {
		op, err := parseOperation(r)
		return err == nil && !op.mutates(), err
	}
	graph.Describe = func(r *egress.Request) (egress.Description, error) {
		op, err := parseOperation(r)
		if err != nil {
			return egress.Description{}, err
		}
		return op.describe(api.URL), nil
	}
	graph.Check = checkGraphQL
	return []egress.API{graph, api}
}

// An operation is the one thing that a GraphQL request does.
type operation struct {
	*ast.OperationDefinition
	fragments map[string]*ast.FragmentDefinition
	variables map[string]any
}

// parseOperation refuses a request that a server could read as anything but one query or one mutation.
func parseOperation(r *egress.Request) (*operation, error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" ||
		len(r.Header.Values("Content-Type")) > 1 || r.Query != "" {
		return nil, errors.New("a GraphQL request must have Content-Type: application/json, and nothing after a ? in its URL")
	}
	var body struct {
		Query         string         `json:"query"`
		Variables     map[string]any `json:"variables"`
		OperationName string         `json:"operationName"`
	}
	if err := json.Unmarshal(r.Body, &body, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("its body is not one GraphQL request: %w", err)
	}
	// Parsers disagree on whether a carriage return alone ends a comment.
	if strings.Contains(strings.ReplaceAll(body.Query, "\r\n", "\n"), "\r") {
		return nil, errors.New("its GraphQL holds a stray carriage return")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: body.Query}, maxTokens)
	if err != nil {
		return nil, fmt.Errorf("its GraphQL cannot be read: %w", err)
	}
	if len(document.Operations) != 1 || document.Operations[0].Operation == ast.Subscription {
		return nil, errors.New("send exactly one query or one mutation in a request")
	}
	op := &operation{document.Operations[0], map[string]*ast.FragmentDefinition{}, body.Variables}
	if body.OperationName != "" && body.OperationName != op.Name {
		return nil, errors.New("its operationName is not that of its operation")
	}
	for _, fragment := range document.Fragments {
		if op.fragments[fragment.Name] != nil {
			return nil, fmt.Errorf("its fragment %s is defined twice", fragment.Name)
		}
		op.fragments[fragment.Name] = fragment
	}
	if op.mutates() && (len(op.SelectionSet) != 1 || op.mutation() == nil) {
		return nil, errors.New("each mutation needs its own approval: send one in a request, outside any fragment")
	}
	return op, nil
}

func (op *operation) mutates() bool { return op.Operation == ast.Mutation }

func (op *operation) mutation() *ast.Field {
	field, _ := op.SelectionSet[0].(*ast.Field)
	return field
}

// text returns the string that a field's argument has at a path of keys, or
// "" if there is none or it is in any doubt.
func (op *operation) text(field *ast.Field, argument string, keys ...string) string {
	var values []any
	for _, given := range field.Arguments {
		if given.Name == argument {
			value, _ := given.Value.Value(op.variables)
			values = append(values, value)
		}
	}
	if len(values) != 1 {
		return ""
	}
	value := values[0]
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	text, _ := value.(string)
	return text
}

func (op *operation) describe(host string) egress.Description {
	if !op.mutates() {
		return egress.Description{
			Sentence: "Run a GraphQL query on " + host + " and give the agent its result.",
			Warnings: []string{"It may read beyond this repository, as far as your token reaches."},
		}
	}
	d := egress.Description{Sentence: "Run one GraphQL mutation on " + host + "."}
	name := strings.ToLower(op.mutation().Name)
	if d.Deletes = strings.Contains(name, "delete") || strings.Contains(name, "destroy") || strings.Contains(name, "remove"); d.Deletes {
		d.Sentence = "Delete something on " + host + ", with one GraphQL mutation."
	}
	return d
}

// checkGraphQL finds the errors that GraphQL reports under status 200. With
// data beside them the mutation took place, and only part of its result is missing.
func checkGraphQL(reply []byte) error {
	var result struct {
		Data   map[string]any `json:"data"`
		Errors []struct {
			Message string `json:"message"`
		} `json:"errors"`
	}
	_ = json.Unmarshal(reply, &result) // a reply that was cut short reports none
	for _, value := range result.Data {
		if value != nil {
			return nil
		}
	}
	if len(result.Errors) > 0 {
		return fmt.Errorf("the API answered: %.300s", cmp.Or(result.Errors[0].Message, "an error"))
	}
	return nil
}
