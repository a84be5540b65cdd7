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

// Tool is something that an agent may call, and the rules for it.
type Tool struct {
	// Description tells the agent what the tool is for.
	Description string             `json:"-" toml:"description"`
	Effect      policy.Effect      `toml:"effect"`
	Args        map[string]ArgType `toml:"args"`
	// Target names the one argument that says what a delete tool deletes.
	Target  string   `toml:"target"`
	Require []string `toml:"require"`
	// Confirm replaces porta's own sentence.
	Confirm  template.Template `toml:"confirm"`
	Approver policy.Approver   `toml:"approver"`
	Expires  Duration          `json:"-" toml:"expires"`

	// Command is the program and its arguments, each a template. No shell reads it.
	Command []string          `toml:"command"`
	Stdin   template.Template `toml:"stdin"`
	// Env names the owner's variables that the command gets, besides PATH, HOME and the locale.
	Env     []string `toml:"env"`
	Timeout Duration `toml:"timeout"`

	// Rule is the compiled form of the keys that policy needs.
	Rule policy.Rule `json:"-" toml:"-"`
}

// ArgType is the type of a tool's argument.
type ArgType string

// The types of argument.
const (
	Email ArgType = "email" // One plain address.
	Line  ArgType = "line"  // Text with no line break or control character.
	Text  ArgType = "text"
	Int   ArgType = "int"
	Bool  ArgType = "bool"
	File  ArgType = "file" // Bytes, frozen when the call is made.
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *ArgType) UnmarshalText(text []byte) error {
	*t = ArgType(text)
	return oneOf(*t, Email, Line, Text, Int, Bool, File)
}

// Worded reports whether a value of this type holds words of the agent's choosing.
func (t ArgType) Worded() bool { return t != Int && t != Bool }

// Test is a call with the verdict that it must get.
type Test struct {
	Tool   string         `toml:"tool"`
	Args   map[string]any `toml:"args"`
	Expect policy.Verdict `toml:"expect"`
}

// TestFault places the failure of the test at index i on its line.
func (c *Config) TestFault(i int, err error) error {
	return c.fault(err, "mend the rule, or the test", "tests", i)
}

// QuestionTool is the name under which the agent's questions wait. No configured tool may take it.
const QuestionTool = "ask"

const defaultTimeout = Duration(5 * time.Minute)

func (c *Config) checkTool(name string, tool *Tool) error {
	key := []keyPart{"tools", name}
	if err := c.checkName("tools", name); err != nil {
		return err
	}
	if name == QuestionTool {
		return c.fault(errors.New("this name is porta's own"), "choose another", key...)
	}
	for arg := range tool.Args {
		if !isIdentifier(arg) {
			return c.fault(fmt.Errorf("%q cannot name an argument", arg), "use letters, digits and underscores", append(key, "args", arg)...)
		}
	}
	tool.Timeout = cmp.Or(tool.Timeout, defaultTimeout)
	for _, check := range []func(*Tool, []keyPart) error{c.checkRule, c.checkTarget, c.checkConfirm, c.checkCommand} {
		if err := check(tool, key); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkRule(tool *Tool, key []keyPart) error {
	tool.Effect = cmp.Or(tool.Effect, policy.Irreversible)
	if err := oneOf(tool.Effect, policy.Read, policy.Write, policy.Irreversible, policy.Delete); err != nil {
		return c.fault(err, `when in doubt, choose "irreversible"`, child(key, "effect")...)
	}
	tool.Approver = cmp.Or(tool.Approver, policy.Owner)
	if err := oneOf(tool.Approver, policy.Owner); err != nil {
		return c.fault(err, "remove the key, and the owner approves", child(key, "approver")...)
	}
	tool.Rule = policy.Rule{Effect: tool.Effect, Approver: tool.Approver, Expires: time.Duration(tool.Expires)}
	for i, source := range tool.Require {
		at := child(child(key, "require"), i)
		condition, err := policy.Compile(source)
		if err != nil {
			return c.fault(err, `write a CEL condition, such as "args.to.endsWith('@example.com')"`, at...)
		}
		for _, arg := range condition.Args() {
			if err := c.checkArg(tool, arg, at); err != nil {
				return err
			}
		}
		tool.Rule.Require = append(tool.Rule.Require, condition)
	}
	return nil
}

func (c *Config) checkArg(tool *Tool, arg string, key []keyPart) error {
	if _, known := tool.Args[arg]; known {
		return nil
	}
	return c.fault(fmt.Errorf("the tool has no argument %q", arg), Suggest(arg, slices.Collect(maps.Keys(tool.Args))), key...)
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
	if err := c.checkArg(tool, tool.Target, at); err != nil {
		return err
	}
	if err := oneOf(tool.Args[tool.Target], Line, Int, Email); err != nil {
		return c.fault(fmt.Errorf("a target is one thing, and its type %w", err), "change the argument's type", at...)
	}
	return nil
}

func (c *Config) checkConfirm(tool *Tool, key []keyPart) error {
	at := child(key, "confirm")
	if strings.ContainsAny(string(tool.Confirm), "\r\n") {
		return c.fault(errors.New("the sentence has a line break"), "write it on one line", at...)
	}
	for _, p := range tool.Confirm.Placeholders() {
		if err := c.checkPlaceholder(tool, p, at); err != nil {
			return err
		}
		if tool.Args[p.Name].Worded() {
			return c.fault(fmt.Errorf("%s would put the model's words in the sentence", p),
				"name only numbers and booleans: the other arguments are shown below it", at...)
		}
	}
	return nil
}

func (c *Config) checkPlaceholder(tool *Tool, p template.Placeholder, key []keyPart) error {
	if p.Scope != "args" {
		return c.fault(fmt.Errorf("%s is not a placeholder that porta knows", p), "write {args.NAME}", key...)
	}
	return c.checkArg(tool, p.Name, key)
}
