package policy_test

import (
	"slices"
	"strings"
	"testing"

	"porta/internal/policy"
)

func compile(t *testing.T, source string) []*policy.Expression {
	t.Helper()
	condition, err := policy.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return []*policy.Expression{condition}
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

func TestTheFirstLineThatAppliesDecides(t *testing.T) {
	yes, no, broken := compile(t, "true")[0], compile(t, "false")[0], compile(t, "args.missing == 1")[0]
	toStaff := []policy.AskWhen{{If: no, Approver: policy.Owner}, {If: yes, Approver: policy.Staff}}
	for want, rule := range map[string]policy.Rule{
		"refuse require ":    {Require: []*policy.Expression{no}, AskWhen: toStaff},
		"refuse quota ":      {Meters: []policy.Meter{{Max: 0}}, AskWhen: toStaff},
		"ask ask_when staff": {Effect: policy.Read, Approver: policy.Customer, AskWhen: toStaff, AllowWhen: yes},
		"refuse ask_when ":   {Effect: policy.Read, AskWhen: []policy.AskWhen{{If: broken}}},
		"ask effect owner":   {Effect: policy.Delete, AllowWhen: yes},
		"allow allow_when ":  {Effect: policy.Irreversible, AllowWhen: yes},
		"refuse allow_when ": {Effect: policy.Write, AllowWhen: broken},
		"ask taint customer": {Effect: policy.Write, Approver: policy.Customer, AllowWhen: no},
	} {
		d := policy.Decide(rule, policy.Input{Caller: policy.Caller{Tainted: true}})
		if got := string(d.Verdict) + " " + d.Rule + " " + string(d.Approver); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestABudgetIsChargedWhatItsSumGives(t *testing.T) {
	sum, err := policy.CompileValue("args.cents")
	if err != nil {
		t.Fatal(err)
	}
	rule := policy.Rule{Effect: policy.Read, Meters: []policy.Meter{{Sum: sum, Max: 100, By: policy.ByActor}}}
	for cents, want := range map[any]int64{int64(100): 100, 0.1: 1, int64(101): -1, int64(-5): -1, "5": -1, 1e300: -1} {
		d := policy.Decide(rule, policy.Input{Caller: policy.Caller{Actor: "desk"}, Args: map[string]any{"cents": cents}})
		if refused := d.Verdict == policy.Refuse; refused != (want < 0) || !refused && (d.Charges[0].Amount != want || d.Charges[0].Payer != "desk") {
			t.Errorf("%v: got %+v", cents, d)
		}
	}
}

func TestChecksTellTheValues(t *testing.T) {
	owns, err := policy.Compile("router.account == caller.account || has(args.force)", "router")
	if err != nil {
		t.Fatal(err)
	}
	in := policy.Input{
		Caller: policy.Caller{Account: "A-1"}, Args: map[string]any{}, Facts: map[string]any{"router": map[string]any{"account": "A-2"}},
	}
	check := policy.Decide(policy.Rule{Require: []*policy.Expression{owns}}, in).Checks[0]
	for _, path := range check.Paths {
		check.Values = append(check.Values, in.Describe(path))
	}
	want := []string{`router.account = "A-2"`, `caller.account = "A-1"`, "args.force = missing"}
	if check.Result != "false" || !slices.Equal(check.Values, want) {
		t.Errorf("got %+v", check)
	}
}
