// Package policy decides calls. A decision is a function of a rule and a call:
// nothing here reads a clock, a file or the network.
package policy

import (
	"fmt"
	"time"
)

// Effect says how much harm a tool can do.
type Effect string

// The effects, from harmless to harmful.
const (
	Read         Effect = "read"         // Changes nothing and tells no outsider anything.
	Write        Effect = "write"        // Can be taken back.
	Irreversible Effect = "irreversible" // Cannot be taken back.
	Delete       Effect = "delete"       // Destroys one thing.
)

// Approver says whose answer opens the door.
type Approver string

// Owner is the person whose machine porta runs on.
const Owner Approver = "owner"

// Verdict is what becomes of a call.
type Verdict string

// The verdicts.
const (
	Refuse Verdict = "refuse"
	Ask    Verdict = "ask"
	Allow  Verdict = "allow"
)

// Rule is all that policy knows of a tool. Its zero value asks the owner.
type Rule struct {
	Effect   Effect
	Approver Approver
	Require  []*Condition
	// Expires is how long a request may wait; zero is the door's default.
	Expires time.Duration
}

// Caller is who makes a call. It comes from porta, never from an argument.
type Caller struct {
	Account   string `json:"account"`
	Workspace string `json:"workspace,omitempty"`
	// Tainted holds once the caller may have read text that an attacker wrote.
	Tainted bool `json:"-"`
}

// OwnerIn returns the caller for a run, or for the command line, in a workspace.
func OwnerIn(workspace string) Caller {
	return Caller{Account: string(Owner), Workspace: workspace, Tainted: true}
}

// Input is what a rule's conditions can see.
type Input struct {
	Caller Caller
	Args   map[string]any
}

// Decision is a verdict with the rule that gave it.
type Decision struct {
	Verdict  Verdict
	Approver Approver // Set when the verdict is Ask.
	Rule     string
	Reason   string
}

// Decide applies rule to a call. The first case that applies decides, and a
// condition that cannot be evaluated refuses.
func Decide(rule Rule, in Input) Decision {
	for _, condition := range rule.Require {
		switch holds, err := condition.Holds(in); {
		case err != nil:
			return refuse("require", fmt.Sprintf("the rule `%s` could not be checked: %v", condition, err))
		case !holds:
			return refuse("require", fmt.Sprintf("the rule `%s` does not hold", condition))
		}
	}
	switch {
	case rule.Effect == Delete:
		return rule.ask("effect", "every deletion needs its own approval")
	case rule.Effect == Read:
		return Decision{Verdict: Allow, Rule: "effect", Reason: "it only reads"}
	case rule.Effect != Write:
		return rule.ask("effect", "it cannot be taken back")
	case in.Caller.Tainted:
		return rule.ask("taint", "the caller may have read untrusted text")
	default:
		return Decision{Verdict: Allow, Rule: "effect", Reason: "it can be taken back, and the caller has read nothing untrusted"}
	}
}

func refuse(rule, reason string) Decision {
	return Decision{Verdict: Refuse, Rule: rule, Reason: reason}
}

func (r Rule) ask(rule, reason string) Decision {
	if r.Approver == "" {
		r.Approver = Owner
	}
	return Decision{Verdict: Ask, Approver: r.Approver, Rule: rule, Reason: reason}
}
