package command

import (
	"context"
	"fmt"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
)

// RunTests decides each of a configuration's [[tests]], executing nothing, and fails at the first wrong verdict.
func RunTests(ctx context.Context, cfg *config.Config) error {
	for i, test := range cfg.Tests {
		if got := decide(ctx, cfg, test); got.Verdict != test.Expect {
			return cfg.TestFault(i, fmt.Errorf("expected %q, but the verdict is %q: %s", test.Expect, got.Verdict, got.Reason))
		}
	}
	return nil
}

func decide(ctx context.Context, cfg *config.Config, test config.Test) policy.Decision {
	call := request.Call{Tool: test.Tool, Caller: policy.OwnerIn(cfg.Place.Root)}
	tool, err := Find(cfg, test.Tool)
	if err == nil {
		var arguments []Argument
		for name, value := range test.Args {
			arg := Argument{Name: name, Value: fmt.Append(nil, value)}
			if tool.def.Args[name] == config.File {
				arg.File = string(arg.Value)
			}
			arguments = append(arguments, arg)
		}
		err = tool.Bind(&call, arguments)
	}
	if err != nil {
		return policy.Decision{Verdict: policy.Refuse, Reason: err.Error()}
	}
	return door.Try(ctx, tool, call)
}
