package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"porta/internal/trace"
)

// Service is what a Server offers to one client, in no revision's terms.
type Service interface {
	// Party names who the client is. Nothing that one party has in hand can be answered, resumed or cancelled by another.
	Party() string
	// Capabilities are those of a server, as JSON.
	Capabilities() Object
	// Handle answers a request. Only an *Error is told to the client.
	Handle(ctx context.Context, r *Request) (Object, error)
	// Watch calls ready, and then notify with each change that is of interest, until ctx ends.
	Watch(ctx context.Context, interest Interest, ready func(), notify func(method string, params Object))
}

// Interest is what a client wants to hear of.
type Interest struct {
	Tools     bool     `json:"toolsListChanged,omitempty"`
	Prompts   bool     `json:"promptsListChanged,omitempty"`
	Resources bool     `json:"resourcesListChanged,omitempty"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// Request is one request of a client's, and the way back to it. It is for one goroutine.
type Request struct {
	Method string
	Params Object
	// Arguments are Message's.
	Arguments map[string]any
	// Stateless says that the client speaks that revision.
	Stateless bool
	// Capabilities are the client's.
	Capabilities Object
	// LogLevel is the least that the client wants to hear of, and empty for nothing.
	LogLevel string
	// Trace is the trace context in its _meta.
	Trace trace.Context

	progress json.RawMessage
	header   http.Header // Nil on stdio.
	client   client
}

// client is the way to whoever made a request.
type client interface {
	tell(*Message)
	ask(ctx context.Context, questions Object) (answers Object, err error)
}

// WantsProgress reports whether Progress would reach the client.
func (r *Request) WantsProgress() bool { return r.progress != nil }

// Progress sends notifications/progress, under the client's own token.
func (r *Request) Progress(params Object) {
	if r.WantsProgress() {
		r.client.tell(&Message{Method: "notifications/progress", Params: params.With("progressToken", r.progress)})
	}
}

// Log sends notifications/message, if the client wants that level.
func (r *Request) Log(params Object) {
	if r.LogLevel != "" && severity(params.Text("level")) >= severity(r.LogLevel) {
		r.client.tell(&Message{Method: "notifications/message", Params: params})
	}
}

func severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Ask puts questions to the client, each a Question under a key, and returns its
// answers under the same keys.
func (r *Request) Ask(ctx context.Context, questions Object) (answers Object, err error) {
	return r.client.ask(ctx, questions)
}

// CheckArguments holds a call's headers to the arguments that its tool's schema has repeated in them.
func (r *Request) CheckArguments(schema json.RawMessage) error {
	if r.header == nil || !r.Stateless {
		return nil
	}
	return checkMirror(r.header, r.Method, r.Params, schema)
}

// Question returns a request to a client, as Ask and InputRequired take it.
func Question(method string, params Object) json.RawMessage {
	return Object{{"method", Quote(method)}, {"params", params.JSON()}}.JSON()
}

// InputRequired returns the result that has a stateless client make its request again, with answers and state.
func InputRequired(questions Object, state string) Object {
	return Object{{"resultType", Quote(inputRequired)}, {"inputRequests", questions.JSON()}, {"requestState", Quote(state)}}
}

const inputRequired = "input_required"

// NeedsInput reports whether a result is one of InputRequired's kind.
func NeedsInput(result Object) bool { return result.Text("resultType") == inputRequired }

var errCannotAsk = errors.New("the client cannot be asked")
