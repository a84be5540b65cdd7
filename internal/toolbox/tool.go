package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// Tool is one [tools.NAME] table, as a door.Tool.
type Tool struct {
	Name string
	Def  config.Tool

	box     *Box
	backend Backend
	known   atomic.Pointer[signature]
}

// Plan implements door.Tool.
func (t *Tool) Plan(ctx context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	s, err := t.signature(ctx)
	if err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	return t.plan(call, s, func() (map[string]any, error) { return t.lookUp(ctx, call) })
}

func (t *Tool) plan(call request.Call, s *signature, facts func() (map[string]any, error)) (plan request.Plan, rule policy.Rule, err error) {
	misfit := cmp.Or(t.checkArgs(call, s), t.checkTarget(call))
	// Only types keep an argument from changing a command or a path, so observing never waives them.
	if misfit != nil && t.Def.MCP == "" {
		return plan, rule, hint.With(misfit, "call it as: %s", t.Def.Usage(t.Name))
	}
	if plan, err = t.backend.Describe(call); err != nil {
		return plan, rule, err
	}
	plan.Definition, plan.Sentence = t.Def.Definition+s.digest, t.ownSentence()
	if misfit != nil {
		return plan, t.Def.Rule, misfit
	}
	if t.Def.Effect != policy.Read || len(t.Def.AskWhen) > 0 { // Else nobody will read them.
		plan.Fields = t.fields(plan.Fields, call, s)
	}
	if plan.Facts, err = facts(); err == nil && t.Def.Confirm != "" {
		plan.Sentence, err = t.confirmation(policy.Input{Caller: call.Caller, Args: call.Values, Facts: plan.Facts})
	}
	return plan, t.Def.Rule, err
}

func (t *Tool) checkTarget(call request.Call) error {
	if t.Def.Target == "" {
		return nil
	}
	switch target := call.Values[t.Def.Target].(type) {
	case int64:
		return nil
	case string:
		if target != "" && !strings.ContainsAny(target, "*?[{\n") {
			return nil
		}
	}
	return badArgument(t.Def.Target, errors.New("must name one thing, with no wildcard: each deletion is its own request"))
}

// Recalls implements door.Historian.
func (t *Tool) Recalls() policy.Recall { return t.Def.Recalls }

// Remembered implements door.Historian.
func (t *Tool) Remembered() bool { return t.box.Config.Recalls.Called }

// Prepare implements door.Preparer.
func (t *Tool) Prepare(ctx context.Context, _ *request.Request) error { return t.backend.Prepare(ctx) }

// Execute implements door.Tool.
func (t *Tool) Execute(ctx context.Context, r *request.Request) (output []byte, err error) {
	if r.Values == nil {
		if r.Values, err = strictjson.Object(r.Args); err != nil {
			return nil, err
		}
	}
	ctx, cancel := t.withTimeout(ctx)
	defer cancel()
	output, err = t.backend.Execute(ctx, r)
	return t.box.screenResult(ctx, r, output, err)
}

type timeout config.Duration

func (t timeout) Error() string { return fmt.Sprintf("it timed out after %s", config.Duration(t)) }

func (t *Tool) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, time.Duration(t.Def.Timeout), timeout(t.Def.Timeout))
}
