package policy_test

import (
	"slices"
	"strings"
	"testing"

	"porta/internal/policy"
)

func compile(t *testing.T, source string) []*policy.Condition {
	t.Helper()
	condition, err := policy.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return []*policy.Condition{condition}
}

func TestEffectAndTaintDecide(t *testing.T) {
	for _, c := range []struct {
		effect         policy.Effect
		clean, tainted policy.Verdict
	}{
		{policy.Read, policy.Allow, policy.Allow},
		{policy.Write, policy.Allow, policy.Ask},
		{policy.Irreversible, policy.Ask, policy.Ask},
		{policy.Delete, policy.Ask, policy.Ask},
		{"", policy.Ask, policy.Ask},
	} {
		for tainted, want := range map[bool]policy.Verdict{false: c.clean, true: c.tainted} {
			got := policy.Decide(policy.Rule{Effect: c.effect}, policy.Input{Caller: policy.Caller{Tainted: tainted}})
			if got.Verdict != want || (want == policy.Ask) != (got.Approver == policy.Owner) {
				t.Errorf("effect %q, tainted %v: got %+v, want %s", c.effect, tainted, got, want)
			}
		}
	}
}

func TestRequireFailsClosed(t *testing.T) {
	in := policy.Input{Caller: policy.OwnerIn("/w"), Args: map[string]any{"to": "a@example.com", "n": int64(3)}}
	for source, want := range map[string]policy.Verdict{
		"args.to.endsWith('@example.com') && args.n < 3.5": policy.Allow,
		"caller.account == 'owner'":                        policy.Allow,
		"args.n > 3":                                       policy.Refuse,
		"args.missing != 'x'":                              policy.Refuse,
		"args.to":                                          policy.Refuse,
		"args.n / 0 == 1":                                  policy.Refuse,
	} {
		if got := policy.Decide(policy.Rule{Effect: policy.Read, Require: compile(t, source)}, in); got.Verdict != want {
			t.Errorf("%s: got %+v, want %s", source, got, want)
		}
	}
}

func TestCompileNamesTheFault(t *testing.T) {
	for source, want := range map[string]string{"arg.to == 'x'": "undeclared", "1 + 1": "not true or false", "args.to ==": "character 11"} {
		if _, err := policy.Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
	if got := compile(t, "has(args.a) && args.b.c == 1")[0].Args(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("arguments named: %v", got)
	}
}
