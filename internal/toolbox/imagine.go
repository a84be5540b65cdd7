package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/phrase"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// RunTests decides each of the configuration's [[tests]], and fails at the first wrong verdict.
func (b *Box) RunTests(ctx context.Context) error {
	for i, test := range b.Config.Tests {
		switch got := b.Imagine(ctx, test); {
		case got.Verdict != test.Expect:
			return b.Config.TestFault(i, fmt.Errorf("expected %q, but the verdict is %q: %s", test.Expect, got.Verdict, got.Reason))
		case test.Approver != "" && got.Approver != test.Approver:
			return b.Config.TestFault(i, fmt.Errorf("expected the approver %q, but it is %q: %s", test.Approver, got.Approver, got.Reason))
		}
	}
	return nil
}

// Imagine decides the call that a test describes. It asks no server, so an MCP
// tool's schema goes unchecked; it records nothing, and counts no quota as used.
func (b *Box) Imagine(ctx context.Context, test config.Test) policy.Decision {
	call := request.Call{Tool: test.Tool, Caller: policy.OwnerIn(b.Config.Place.Root)}
	if test.Profile != "" || test.Account != "" || test.Actor != "" {
		call.Caller = policy.Caller{Account: test.Account, Profile: test.Profile, Actor: test.Actor, Tainted: test.Tainted}
	}
	call.Caller.Past = &policy.Past{Called: test.Called}
	for _, message := range test.Said {
		call.Caller.Past.Said = call.Caller.Past.Said.Then(phrase.Digest(nil, message))
	}
	tool, err := b.Find(test.Profile, test.Tool)
	if err != nil {
		return policy.Decision{Verdict: policy.Refuse, Rule: "profile", Reason: "the caller's profile has no such tool"}
	}
	if call.Args, err = json.Marshal(test.Args); err == nil {
		err = tool.complete(&call)
	}
	if err != nil {
		return policy.Decision{Verdict: policy.Refuse, Rule: "arguments", Reason: err.Error()}
	}
	return door.Try(ctx, imagined{tool, test.Facts}, call)
}

// imagined is a tool whose facts are given.
type imagined struct {
	*Tool
	facts map[string]any
}

func (t imagined) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	return t.plan(call, &signature{schema: &jsonschema.Schema{}}, func() (map[string]any, error) {
		for name := range t.Def.Facts {
			if t.facts[name] == nil {
				return nil, missingFact(name, errors.New("none was given"))
			}
		}
		encoded, err := json.Marshal(t.facts) // So that they have the types that a server's would.
		if err != nil || t.facts == nil {
			return nil, err
		}
		return strictjson.Object(encoded)
	})
}
