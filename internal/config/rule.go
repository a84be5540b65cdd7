package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"porta/internal/policy"
	"porta/internal/template"
)

// Fact is a call that porta itself makes, for its structured result.
type Fact struct {
	Tool string            `toml:"tool"` // A configured tool that reads, or any tool of the same MCP server.
	Args map[string]string `toml:"args"` // Its arguments. Each is an expression.

	Setters map[string]*policy.Expression `toml:"-"` // Args, compiled.
}

// Budget bounds a sum over a tool's calls.
type Budget struct {
	Sum string       `toml:"sum"` // The expression that is added up.
	Max int64        `toml:"max"` // The most that the sum may reach.
	Per Span         `toml:"per"` // The rolling window.
	By  policy.Scope `toml:"by"`  // Whose calls share the sum. By default an account's.
}

// AskWhen sends some calls to another approver.
type AskWhen struct {
	If       string          `toml:"if"`       // The condition, an expression.
	Approver policy.Approver `toml:"approver"` // Who is then asked. By default the tool's approver.
}

// ruleChecker compiles one tool's rule. It keeps the first fault, and does nothing after one.
type ruleChecker struct {
	*Config
	tool *Tool
	key  []keyPart
	err  error
}

func (r *ruleChecker) fail(err error, mend string, key ...keyPart) {
	if err != nil && r.err == nil {
		r.err = r.fault(err, mend, slices.Concat(r.key, key)...)
	}
}

type compiler func(source string, facts ...string) (*policy.Expression, error)

func (r *ruleChecker) compile(with compiler, source string, facts []string, key ...keyPart) *policy.Expression {
	if r.err != nil {
		return nil
	}
	e, err := with(source, facts...)
	if err != nil {
		r.fail(err, `write CEL, such as "args.to.endsWith('@example.com')"; text inside it takes 'quotes' of its own`, key...)
		return nil
	}
	r.tool.Recalls, r.Recalls = r.tool.Recalls.With(e.Recalls()), r.Recalls.With(e.Recalls())
	r.tool.Named = append(r.tool.Named, e.Args()...)
	for _, arg := range e.Args() {
		r.err = cmp.Or(r.err, r.checkArg(r.tool, arg, slices.Concat(r.key, key)))
	}
	return e
}

func (r *ruleChecker) setters(sources map[string]string, key ...keyPart) map[string]*policy.Expression {
	compiled := map[string]*policy.Expression{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		compiled[name] = r.compile(policy.CompileValue, sources[name], nil, child(key, name)...)
	}
	return compiled
}

func (r *ruleChecker) approver(approver policy.Approver, key ...keyPart) {
	r.fail(oneOf(approver, policy.Customer, policy.Staff, policy.Owner), "choose who answers", key...)
	if approver == policy.Customer && r.tool.Confirm == "" {
		r.fail(errors.New("a customer needs a sentence to confirm"), `add confirm = "…?"`, key...)
	}
}

func (c *Config) checkRule(tool *Tool, key []keyPart) error {
	r := ruleChecker{Config: c, tool: tool, key: key}
	r.fail(oneOf(tool.Effect, policy.Read, policy.Write, policy.Irreversible, policy.Delete), `when in doubt, choose "irreversible"`, "effect")
	tool.Approver = cmp.Or(tool.Approver, policy.Owner)
	r.approver(tool.Approver, "approver")
	tool.Setters = r.setters(tool.Set, "set")
	facts := r.facts()

	rule := policy.Rule{Effect: tool.Effect, Approver: tool.Approver, Observe: tool.Observe, Expires: time.Duration(tool.Expires)}
	for i, source := range tool.Require {
		rule.Require = append(rule.Require, r.compile(policy.Compile, source, facts, "require", i))
	}
	rule.Meters = r.meters(facts)
	for i := range tool.AskWhen {
		entry := &tool.AskWhen[i]
		entry.Approver = cmp.Or(entry.Approver, tool.Approver)
		r.approver(entry.Approver, "ask_when", i, "approver")
		rule.AskWhen = append(rule.AskWhen, policy.AskWhen{If: r.compile(policy.Compile, entry.If, facts, "ask_when", i, "if"), Approver: entry.Approver})
	}
	if tool.Effect == policy.Delete && (tool.AllowWhen != "" || tool.Observe) {
		r.fail(errors.New("each deletion needs its own approval"), "remove allow_when and observe", "effect")
	}
	if tool.AllowWhen != "" {
		rule.AllowWhen = r.compile(policy.Compile, tool.AllowWhen, facts, "allow_when")
		if len(rule.Meters) == 0 {
			r.fail(errors.New("a standing rule needs a bound"), `add quota = "10/day", or a budget`, "allow_when")
		}
	}
	tool.Rule = rule
	return r.err
}

// facts compiles the tool's facts, and returns their names.
func (r *ruleChecker) facts() []string {
	names := slices.Sorted(maps.Keys(r.tool.Facts))
	for _, name := range names {
		fact := r.tool.Facts[name]
		if !isIdentifier(name) || policy.Reserved(name) {
			r.fail(fmt.Errorf("%q cannot name a fact", name), "use a word such as router", "facts", name)
		}
		switch source, configured := r.Tools[fact.Tool]; {
		case configured && source.Effect != policy.Read:
			r.fail(fmt.Errorf("%s is called before any approval, and does more than read", fact.Tool), `name a tool whose effect is "read"`, "facts", name, "tool")
		case !configured && (r.tool.MCP == "" || fact.Tool == ""):
			r.fail(fmt.Errorf("there is no tool %q", fact.Tool), Suggest(fact.Tool, slices.Collect(maps.Keys(r.Tools))), "facts", name, "tool")
		}
		fact.Setters = r.setters(fact.Args, "facts", name, "args")
		r.tool.Facts[name] = fact
	}
	return names
}

func (r *ruleChecker) meters(facts []string) (meters []policy.Meter) {
	if quota := r.tool.Quota; quota.Count > 0 {
		meters = append(meters, policy.Meter{Max: quota.Count, Per: time.Duration(quota.Per), By: policy.ByAccount})
	}
	for i, budget := range r.tool.Budgets {
		if budget.Sum == "" || budget.Max <= 0 || budget.Per == 0 {
			r.fail(errors.New("a budget needs a sum, a max above zero and a span"), `write { sum = "args.cents", max = 10_000, per = "day" }`, "budgets", i)
		}
		by := cmp.Or(budget.By, policy.ByAccount)
		r.fail(oneOf(by, policy.ByAccount, policy.ByActor, policy.ByAll), "choose who shares the budget", "budgets", i, "by")
		sum := r.compile(policy.CompileValue, budget.Sum, facts, "budgets", i, "sum")
		meters = append(meters, policy.Meter{Sum: sum, Max: budget.Max, Per: time.Duration(budget.Per), By: by})
	}
	return meters
}

func (c *Config) checkTarget(tool *Tool, key []keyPart) error {
	at := child(key, "target")
	switch {
	case tool.Effect != policy.Delete && tool.Target == "":
		return nil
	case tool.Effect != policy.Delete:
		return c.fault(errors.New("only a delete tool has a target"), `set effect = "delete", or remove the key`, at...)
	case tool.Target == "":
		return c.fault(errors.New("a delete tool must name its one target"), `add target = "NAME", naming the argument that says what is deleted`, key...)
	}
	tool.Target = strings.TrimPrefix(tool.Target, "args.")
	if err := c.checkArg(tool, tool.Target, at); err != nil || tool.MCP != "" {
		return err
	}
	if err := oneOf(tool.Args[tool.Target], Line, Int, Email); err != nil {
		return c.fault(fmt.Errorf("a target is one thing, and its type %w", err), "change the argument's type", at...)
	}
	return nil
}

func (c *Config) checkConfirm(tool *Tool, key []keyPart) error {
	for _, language := range slices.Sorted(maps.Keys(tool.ConfirmIn)) {
		at := child(key, "confirm_in", language)
		if err := oneOf(policy.Language(language), policy.English, policy.Portuguese); err != nil {
			return c.fault(err, `write confirm_in.pt-BR = "…?"`, at...)
		}
		if tool.Confirm == "" || strings.TrimSpace(string(tool.ConfirmIn[language])) == "" {
			return c.fault(errors.New("a sentence is missing"), "give both this one and confirm, which serves every other language", at...)
		}
		if err := c.checkSentence(tool, tool.ConfirmIn[language], at); err != nil {
			return err
		}
	}
	return c.checkSentence(tool, tool.Confirm, child(key, "confirm"))
}

// checkSentence leaves an MCP tool's arguments to be checked against its schema.
func (c *Config) checkSentence(tool *Tool, sentence template.Template, at []keyPart) error {
	if strings.ContainsAny(string(sentence), "\r\n") {
		return c.fault(errors.New("the sentence has a line break"), "write it on one line", at...)
	}
	for _, p := range sentence.Placeholders() {
		if _, isFact := tool.Facts[p.Scope]; isFact {
			continue
		}
		if err := c.checkPlaceholder(tool, p, at); err != nil {
			return err
		}
		if p.Scope == "args" && tool.MCP == "" && tool.Args[p.Name].Worded() {
			return c.fault(fmt.Errorf("%s would put the model's words in the sentence", p),
				"name only facts, the caller, numbers and booleans: the other arguments are shown below it", at...)
		}
	}
	return nil
}
