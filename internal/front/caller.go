// Package front is the gateway's MCP side: it shows a caller its profile, takes
// its calls to the door, and tells it what became of them.
package front

import (
	"context"

	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/toolbox"
)

// Caller is whoever an MCP request comes from: a conversation, or the owner's
// agent. Its methods may be called from several goroutines.
type Caller interface {
	// Identity says who it is. Its taint need not be current.
	Identity() policy.Caller
	// Box returns the tools of the configuration that is now in force.
	Box() *toolbox.Box
	// Changed returns a channel that is closed when Box would return another.
	Changed() <-chan struct{}

	// Call takes a call, of which only Tool, Args and perhaps Values are set, through the caller's limits and
	// the door. It passes ctx's values on, and taints the caller before returning an untrusted result.
	Call(ctx context.Context, call request.Call) Outcome
	// Outcome tells how one of the caller's own requests stands now, and taints as Call does.
	Outcome(ctx context.Context, id string) Outcome
	// Answer approves and executes, or denies, one of the caller's own requests, as the person
	// at its screen. It fails unless the request is that person's to answer, and taints as Call does.
	Answer(ctx context.Context, id, hash string, approve bool) Outcome

	// Admit is asked before anything but a tool's result reaches the caller from a server: a
	// resource, a prompt, a completion or a question. It applies the rate limit, and taints.
	Admit(ctx context.Context) error
}

type callerKey struct{}

// WithCaller returns the context of an HTTP request that comes from caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Confirmer is a Caller whose person may answer other than a conversation's customer may.
type Confirmer interface {
	MayAnswer(r *request.Request) bool
}
