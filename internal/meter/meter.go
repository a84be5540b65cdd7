// Package meter reads what passes between an agent and a model's API. It
// refuses requests that would have the provider reach out, counts tokens, and
// stops at a budget. It speaks OpenAI's Responses and Chat Completions and
// Anthropic's Messages, streamed or not, and opens no connection itself.
package meter

import (
	"fmt"
	"net/http"
	"time"

	"porta/internal/hint"
)

// A Dialect is the family that a model's API belongs to.
type Dialect string

// The dialects.
const (
	OpenAI    Dialect = "openai"
	Anthropic Dialect = "anthropic"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Dialect) UnmarshalText(text []byte) error {
	if *d = Dialect(text); *d != OpenAI && *d != Anthropic {
		return hint.With(fmt.Errorf("%q is not a meter", text), "write %q or %q", OpenAI, Anthropic)
	}
	return nil
}

// Stop returns the status and error type that make this dialect's agent show
// the message and exit, where others have it retry or try another model.
func (d Dialect) Stop() (status int, errorType string) {
	if d == Anthropic {
		return http.StatusPaymentRequired, "billing_error"
	}
	return http.StatusBadRequest, "invalid_request_error"
}

// Hooks let a run follow the model. Each may be nil, and may be called from
// several goroutines at once.
type Hooks struct {
	// Thinking is called just after a request leaves for the model, and must not block.
	// The text of a streamed reply flows at once, but no tool call and no end of
	// a reply reaches the agent until wait has returned nil. wait is called once.
	Thinking func() (wait func() error)
	// Asked gets the tool calls of a reply, after wait and before the reply
	// ends: a shell command as it stands, any other call as its tool's name.
	Asked func(calls []string)
	// Limited says that the provider's usage limit was reached, and when it resets.
	Limited func(reset time.Time)
}
