package door

import (
	"context"
	"errors"

	"porta/internal/policy"
	"porta/internal/request"
)

// Tool is a source of effects. Only the door calls Execute.
type Tool interface {
	// Plan checks a call and says what would happen, and under which rule. It
	// changes nothing. An error refuses the call, in words that the agent reads.
	//
	// Plan is called again before execution, and the request is stale unless the
	// answer is the same: it must depend only on the call and on configuration and facts.
	// With an error it returns a rule only if observing may still execute the call.
	Plan(ctx context.Context, call request.Call) (request.Plan, policy.Rule, error)

	// Execute has the effect, once, and returns output for the agent and the
	// owner. An error ends the request as failed, or as unknown if it wraps
	// ErrUnknown. Neither the output nor the error may hold a secret.
	Execute(ctx context.Context, r *request.Request) (output []byte, err error)
}

// ErrUnknown marks an effect that was started and may or may not have happened.
var ErrUnknown = errors.New("the outcome is unknown")

// ErrUnavailable marks a call that cannot be planned now, because a server that
// porta must consult does not answer. A request that meets it is not stale.
var ErrUnavailable = errors.New("unavailable")

// Unattended returns a context that ends with ctx and carries none of its values,
// so that a call which porta makes for itself is never relayed to the agent.
func Unattended(ctx context.Context) context.Context { return unattended{ctx} }

type unattended struct{ context.Context }

func (unattended) Value(any) any { return nil }

// Witness is a Tool whose plans have evidence too long to freeze, such as a
// diff. The evidence must follow from the frozen call alone.
type Witness interface {
	Evidence(ctx context.Context, r *request.Request, page *request.Page) error
}

// Preparer is a Tool that needs something, such as a credential, before it can
// execute. If Prepare fails, the request stays as it was and no approval is spent.
type Preparer interface {
	Prepare(ctx context.Context, r *request.Request) error
}

// Catalog finds tools again for requests that another process made.
type Catalog interface {
	// Find returns the call's tool as the trusted configuration defines it, or ErrNoTool.
	Find(ctx context.Context, call request.Call) (Tool, error)
	// InForce fails if the caller's configuration has changed since it was trusted.
	InForce(caller policy.Caller) error
	// Close ends whatever the tools that were found have started.
	Close() error
}

// ErrNoTool says that a Catalog has no such tool.
var ErrNoTool = errors.New("no such tool")
