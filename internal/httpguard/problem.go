package httpguard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
)

// Problem is an error that the client is told, as an RFC 9457 document.
type Problem struct {
	Type    string      `json:"type"`
	Title   string      `json:"title"`
	Status  int         `json:"status"`
	Detail  string      `json:"detail" jsonschema:"What went wrong."`
	Hint    string      `json:"hint,omitempty" jsonschema:"What to do about it."`
	Rule    string      `json:"rule,omitempty" jsonschema:"The limit that was reached, by its key in porta.toml."`
	State   string      `json:"state,omitempty" jsonschema:"The state of the request that could not be answered."`
	TraceID string      `json:"trace_id"`
	Model   *ModelError `json:"error,omitempty" jsonschema:"The same, where the clients of models look for it."`

	retryAfter time.Duration
}

// ModelError is an error as OpenAI and Anthropic write one.
type ModelError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// ForModel lets the client of a model's API show the problem.
func (p *Problem) ForModel(errorType string) *Problem {
	p.Model = &ModelError{errorType, p.Detail}
	return p
}

// By names the rule that refused.
func (p *Problem) By(rule string) *Problem {
	p.Rule = rule
	return p
}

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

func (p *Problem) Error() string { return p.Detail }

// Refuse returns a Problem. A hint that is put on it reaches the client too.
func Refuse(status int, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// TooSoon returns the Problem of a rate that was passed.
func TooSoon(wait time.Duration, format string, args ...any) *Problem {
	p := Refuse(http.StatusTooManyRequests, format, args...)
	p.Rule, p.retryAfter = "rate", wait
	return p
}

// Busy returns the Problem of a server that can take no more for the moment.
func Busy(detail string) *Problem {
	p := Refuse(http.StatusServiceUnavailable, "%s", detail)
	p.retryAfter = time.Second
	return p
}

// asProblem returns nil for an error that is not the client's to read.
func asProblem(err error) *Problem {
	if long, ok := errors.AsType[*http.MaxBytesError](err); ok {
		if long.Limit == 0 {
			return Refuse(http.StatusRequestEntityTooLarge, "this route takes no body")
		}
		return Refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %s", config.Size(long.Limit))
	}
	p, ok := errors.AsType[*Problem](err)
	if ok {
		p.Hint = cmp.Or(hint.Of(err), p.Hint)
	}
	return p
}

// head sets the headers that go with the problem, in whatever form it is told.
func (p *Problem) head(w http.ResponseWriter) {
	p.TraceID = TraceID(w)
	if p.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((p.retryAfter+time.Second-1)/time.Second)))
	}
	if p.Status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
}

func (p *Problem) write(w http.ResponseWriter) {
	body, _ := json.Marshal(p) // It holds only text and a number.
	Write(w, p.Status, ProblemType, body)
}
