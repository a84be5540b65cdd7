package policy_test

import (
	"strings"
	"testing"

	"porta/internal/phrase"
	"porta/internal/policy"
)

func TestExpressionsSeeThePast(t *testing.T) {
	past := &policy.Past{Said: phrase.Digest(nil, "Pay 25 or 9.5 to Ann and Bob, at www.a.example"), Called: []string{"inbox"}}
	args := map[string]any{
		"to": []any{"ann", "BOB"}, "cc": []any{"ann", "eve"}, "none": []any{}, "null": nil, "n": int64(25), "f": 9.5,
		"deep": []any{map[string]any{"https://key.example": []any{"at www.a.example.", "www.a.example"}}},
		"many": strings.Fields(strings.Repeat("ann ", 2000)),
	}
	for source, want := range map[string]policy.Verdict{
		"said('ann') && said(args.n) && said(args.f) && said(args.to)":                     policy.Allow,
		"said('eve') || said(args.cc) || said(args.none) || said(args['null']) || said(5)": policy.Refuse,
		"links(args) == ['https://key.example', 'www.a.example'] && links(args.n) == []":   policy.Allow,
		"called == ['inbox']":       policy.Allow,
		"args.many.all(x, said(x))": policy.Refuse,
	} {
		rule := policy.Rule{Effect: policy.Read, Require: compile(t, source)}
		if got := policy.Decide(rule, policy.Input{Caller: policy.Caller{Past: past}, Args: args}); got.Verdict != want {
			t.Errorf("%s: got %s, want %s: %s", source, got.Verdict, want, got.Reason)
		}
	}
	rule := policy.Rule{Effect: policy.Read, Require: compile(t, "!said('ann') && called == []")}
	if got := policy.Decide(rule, policy.Input{}); got.Verdict != policy.Allow {
		t.Errorf("with no past: %s", got.Reason)
	}
}

func TestOnlyWhatIsUsedIsRecalled(t *testing.T) {
	for source, want := range map[string]policy.Recall{
		"links(args) == [] && args.said == args.called": {},
		"args.to.all(x, said(x))":                       {Said: true},
		"'a' in called":                                 {Called: true},
	} {
		if got := compile(t, source)[0].Recalls(); got != want {
			t.Errorf("%s recalls %+v", source, got)
		}
	}
}
