// Package policy decides calls. A decision is a function of a rule and a call:
// nothing here reads a clock, a file or the network.
package policy

import (
	"cmp"
	"fmt"
)

// Verdict is what becomes of a call.
type Verdict string

// The verdicts.
const (
	Refuse Verdict = "refuse"
	Ask    Verdict = "ask"
	Allow  Verdict = "allow"
)

// Decision is a verdict, with how it came about.
type Decision struct {
	Verdict  Verdict
	Approver Approver // Set when the verdict is Ask.
	Rule     string   // The key that decided, such as "require".
	Reason   string
	// Undecided says that an expression failed, so that Reason may quote any value that it saw.
	Undecided bool
	// Charges are what the call would use up. The verdict stands only if each Fits.
	Charges []Charge
	// Checks are the expressions that were evaluated, in order.
	Checks []Check
}

// Check is one evaluation of an expression.
type Check struct {
	Rule   string `json:"rule"`
	Source string `json:"source"`
	// Paths are what the expression names. Whoever shows or keeps a Check describes each, in Values.
	Paths  []string `json:"-"`
	Values []string `json:"values,omitempty"`
	Result string   `json:"result"`
}

// Decide applies rule to a call. The first case that applies decides, and an
// expression that cannot be evaluated refuses.
func Decide(rule Rule, in Input) Decision {
	var d Decision
	for _, condition := range rule.Require {
		if holds, ok := d.check("require", condition, &in); !ok {
			return d
		} else if !holds {
			return d.refuse("require", fmt.Sprintf("the rule `%s` does not hold", condition))
		}
	}
	for _, meter := range rule.Meters {
		if !d.charge(meter, &in) {
			return d
		}
	}
	for _, entry := range rule.AskWhen {
		if holds, ok := d.check("ask_when", entry.If, &in); !ok {
			return d
		} else if holds {
			return d.ask(entry.Approver, "ask_when", fmt.Sprintf("`%s` holds", entry.If))
		}
	}
	if rule.Effect == Delete {
		return d.ask(rule.Approver, "effect", "every deletion needs its own approval")
	}
	if rule.Effect == Read {
		return d.allow("effect", "it only reads")
	}
	if rule.AllowWhen != nil {
		if holds, ok := d.check("allow_when", rule.AllowWhen, &in); !ok {
			return d
		} else if holds {
			return d.allow("allow_when", "a standing rule covers it")
		}
	}
	if rule.Effect != Write {
		return d.ask(rule.Approver, "effect", "it cannot be taken back")
	}
	if in.Caller.Tainted {
		return d.ask(rule.Approver, "taint", "the caller may have read untrusted text")
	}
	return d.allow("effect", "it can be taken back, and the caller has read nothing untrusted")
}

// check evaluates a condition. If that fails it is not ok, and d has become a refusal.
func (d *Decision) check(rule string, condition *Expression, in *Input) (holds, ok bool) {
	return evaluate(d, rule, condition, in, asBool)
}

func evaluate[T any](d *Decision, rule string, e *Expression, in *Input, as func(any) (T, error)) (result T, ok bool) {
	value, err := e.eval(in)
	if err == nil {
		result, err = as(value)
	}
	check := Check{Rule: rule, Source: e.source, Paths: e.paths, Result: fmt.Sprint(result)}
	if err != nil {
		check.Result, d.Undecided = "error: "+err.Error(), true
		d.refuse(rule, fmt.Sprintf("the rule `%s` could not be checked: %v", e, err))
	}
	d.Checks = append(d.Checks, check)
	return result, err == nil
}

func (d *Decision) refuse(rule, reason string) Decision {
	d.Verdict, d.Approver, d.Rule, d.Reason = Refuse, "", rule, reason
	return *d
}

func (d *Decision) ask(approver Approver, rule, reason string) Decision {
	d.Verdict, d.Approver, d.Rule, d.Reason = Ask, cmp.Or(approver, Owner), rule, reason
	return *d
}

func (d *Decision) allow(rule, reason string) Decision {
	d.Verdict, d.Rule, d.Reason = Allow, rule, reason
	return *d
}
