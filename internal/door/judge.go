package door

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"porta/internal/audit"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// Refusal says that a call was refused, in words for the agent. The log has it.
type Refusal struct {
	Tool string
	Rule string
	Err  error
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s was refused: %v", r.Tool, r.Err) }
func (r *Refusal) Unwrap() error { return r.Err }

// FactError says that a fact is missing, or is not what a rule needs. Only the log learns which.
type FactError struct{ Err error }

func (e *FactError) Error() string { return e.Err.Error() }

// errOnFacts is all that an agent is told of a refusal that rests on facts, so
// that it cannot tell another account's object from one that does not exist.
var errOnFacts = errors.New("the records do not allow this call for this account; check its arguments with the person")

// judgement is a call, planned and decided.
type judgement struct {
	policy.Decision
	rule    policy.Rule
	content request.Content
	// fault is why the call could not be decided, if it could not.
	fault  error
	logged audit.Call
}

func judge(ctx context.Context, tool Tool, call request.Call) (j judgement) {
	var plan request.Plan
	if call.Values == nil {
		call.Values, j.fault = strictjson.Object(call.Args)
	}
	if j.fault == nil {
		plan, j.rule, j.fault = tool.Plan(ctx, call)
	}
	j.content = request.Content{Call: call, Plan: plan, Effect: cmp.Or(j.rule.Effect, policy.Irreversible)}
	switch {
	case j.fault == nil:
		j.Decision = policy.Decide(j.rule, policy.Input{Caller: call.Caller, Args: call.Values, Facts: plan.Facts})
	case errors.As(j.fault, new(*FactError)) || errors.Is(j.fault, ErrUnavailable):
		j.refuse("facts", j.fault)
	default:
		j.refuse("arguments", j.fault)
	}
	return j
}

// Try decides a call as Submit would if no quota or budget were used, and records and executes nothing.
func Try(ctx context.Context, tool Tool, call request.Call) policy.Decision {
	j := judge(ctx, tool, call)
	j.Checks = j.describedChecks((*policy.Input).Describe)
	return j.Decision
}

// describedChecks returns the checks with the values that each saw.
func (j *judgement) describedChecks(describe func(in *policy.Input, path string) string) []policy.Check {
	in := policy.Input{Caller: j.content.Caller, Args: j.content.Values, Facts: j.content.Facts}
	checks := slices.Clone(j.Checks)
	for i := range checks {
		check := &checks[i]
		check.Values = append(make([]string, 0, len(check.Values)+len(check.Paths)), check.Values...)
		for _, path := range check.Paths {
			check.Values = append(check.Values, describe(&in, path))
		}
	}
	return checks
}

func (j *judgement) refuse(rule string, cause error) {
	j.Verdict, j.Approver, j.Rule, j.Reason, j.fault = policy.Refuse, "", rule, cause.Error(), cause
}

// refusal returns what the agent is told of a refused call.
func (j *judgement) refusal() *Refusal {
	if errors.As(j.fault, new(*FactError)) || len(j.content.Facts) > 0 && (j.Rule == "require" || j.Undecided) {
		return &Refusal{j.content.Tool, "require", errOnFacts}
	}
	return &Refusal{j.content.Tool, j.Rule, cmp.Or(j.fault, errors.New(j.Reason))}
}
