package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"porta/internal/policy"
	"porta/internal/template"
)

// Tool is something that an agent may call, and the rules for it.
type Tool struct {
	Description string             `toml:"description"` // Tells the agent what the tool is for.
	Args        map[string]ArgType `toml:"args"`        // The arguments of a command or an http tool. An MCP tool has its server's schema.

	Command []string          `toml:"command"` // The program and its arguments, each a template. No shell reads it. A tool has one of command, mcp and http.
	Stdin   template.Template `toml:"stdin"`   // The command's input.
	Env     []string          `toml:"env"`     // The owner's variables that the command gets.
	MCP     string            `toml:"mcp"`     // The MCP server that carries it out.
	Name    string            `toml:"name"`    // What that server calls it. By default its name here.
	HTTP    HTTP              `toml:"http"`    // The request that carries it out.
	Timeout Duration          `toml:"timeout"` // How long it may take. By default 5 minutes for a command, and otherwise 1.

	Effect    policy.Effect                `toml:"effect"`     // What it does to the world.
	Target    string                       `toml:"target"`     // The one argument that says what a delete tool deletes.
	Set       map[string]string            `toml:"set"`        // Arguments that porta fills in, from expressions. The model never sees them.
	Facts     map[string]Fact              `toml:"facts"`      // Records that porta looks up, for the expressions and for confirm.
	Require   []string                     `toml:"require"`    // Expressions that must all hold.
	Quota     Rate                         `toml:"quota"`      // Executions for each account, in a rolling window.
	Budgets   []Budget                     `toml:"budgets"`    // Bounds on sums over its executions.
	AskWhen   []AskWhen                    `toml:"ask_when"`   // Conditions under which a person is always asked.
	AllowWhen string                       `toml:"allow_when"` // A standing rule, as an expression. It needs a quota or a budget.
	Approver  policy.Approver              `toml:"approver"`   // Who is asked.
	Confirm   template.Template            `toml:"confirm"`    // Replaces porta's own sentence. It is required where a customer approves.
	ConfirmIn map[string]template.Template `toml:"confirm_in"` // Replaces confirm in a conversation that has one of these languages.
	Expires   Duration                     `toml:"expires"`    // How long a request waits. By default 7 days, or 10 minutes for a customer.
	Trusted   bool                         `toml:"trusted"`    // Its results do not taint a conversation.
	Observe   bool                         `toml:"observe"`    // Forward its calls, and log what would have been decided. Never for a delete tool.

	// Rule and Setters are the compiled forms of the keys above.
	Rule    policy.Rule                   `toml:"-"`
	Setters map[string]*policy.Expression `toml:"-"`
	// Named are the arguments that its expressions select.
	Named []string `toml:"-"`
	// Recalls is what its expressions need of the past.
	Recalls policy.Recall `toml:"-"`
	// Definition changes whenever the tool's table does, or that of its server or API.
	Definition string `toml:"-"`
}

// HTTP is a tool that is one request to an API.
type HTTP struct {
	API    string            `toml:"api"`    // The API that is called.
	Method string            `toml:"method"` // GET, POST, PUT, PATCH or DELETE.
	Path   template.Template `toml:"path"`   // The path. Arguments that it does not name go in the query or the body.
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

// Worded reports whether a value of this type holds words of someone's choosing.
func (t ArgType) Worded() bool { return t != Int && t != Bool }

// Confirmation returns the sentence for a person who reads a language.
func (t Tool) Confirmation(language policy.Language) template.Template {
	return cmp.Or(t.ConfirmIn[string(language)], t.Confirm)
}

// Confirmations returns the sentence in each of its languages.
func (t Tool) Confirmations() []template.Template {
	return []template.Template{t.Confirm, t.ConfirmIn[string(policy.English)], t.ConfirmIn[string(policy.Portuguese)]}
}

// Usage returns the command line that calls the tool, with each argument's type for its value.
func (t Tool) Usage(name string) string {
	return strings.Join(append([]string{"porta call", name}, t.argumentForms()...), " ")
}

func (t Tool) argumentForms() (forms []string) {
	if t.MCP != "" {
		return []string{"NAME=VALUE..."}
	}
	for _, arg := range slices.Sorted(maps.Keys(t.Args)) {
		if _, set := t.Set[arg]; !set {
			forms = append(forms, arg+"="+strings.Replace(strings.ToUpper(string(t.Args[arg])), "FILE", "@FILE", 1))
		}
	}
	return forms
}

// QuestionTool is the name under which the agent's questions wait. No configured tool may take it.
const QuestionTool = "ask"

const (
	commandTimeout = Duration(5 * time.Minute)
	serverTimeout  = Duration(time.Minute)
)

func (c *Config) checkTool(name string, tool *Tool) error {
	key := []keyPart{"tools", name}
	if err := c.checkName("tools", name); err != nil {
		return err
	}
	if name == QuestionTool {
		return c.fault(errors.New("this name is porta's own"), "choose another", key...)
	}
	if tool.MCP != "" {
		tool.Name = cmp.Or(tool.Name, name)
	}
	tool.Effect = cmp.Or(tool.Effect, policy.Irreversible)
	for _, check := range []func(*Tool, []keyPart) error{c.checkArgs, c.checkSource, c.checkRule, c.checkTarget, c.checkConfirm} {
		if err := check(tool, key); err != nil {
			return err
		}
	}
	tables := fmt.Appendf(nil, "%#v %#v %#v", c.written("tools", name), c.written("mcp", tool.MCP), c.written("apis", tool.HTTP.API))
	tool.Definition = fmt.Sprintf("%x", sha256.Sum256(tables))
	return nil
}

func (c *Config) checkArgs(tool *Tool, key []keyPart) error {
	if tool.MCP != "" {
		if tool.Args != nil {
			return c.fault(errors.New("an MCP tool's arguments are its server's to declare"), "remove args, and narrow them with require", child(key, "args")...)
		}
		return nil
	}
	if tool.Args == nil {
		tool.Args = map[string]ArgType{}
	}
	for arg := range tool.Set {
		tool.Args[arg] = cmp.Or(tool.Args[arg], Line)
	}
	for arg := range tool.Args {
		if !isIdentifier(arg) {
			return c.fault(fmt.Errorf("%q cannot name an argument", arg), "use letters, digits and underscores", child(key, "args", arg)...)
		}
	}
	return nil
}

func (c *Config) checkSource(tool *Tool, key []keyPart) error {
	isCommand := tool.Command != nil || tool.Stdin != "" || tool.Env != nil
	isMCP, isHTTP := tool.MCP != "" || tool.Name != "", tool.HTTP != HTTP{}
	switch {
	case isCommand && !isMCP && !isHTTP:
		tool.Timeout = cmp.Or(tool.Timeout, commandTimeout)
		return c.checkCommand(tool, key)
	case isMCP && !isCommand && !isHTTP:
		tool.Timeout = cmp.Or(tool.Timeout, serverTimeout)
		return checkKnown(c, "mcp", tool.MCP, c.MCP, child(key, "mcp")...)
	case isHTTP && !isCommand && !isMCP:
		tool.Timeout = cmp.Or(tool.Timeout, serverTimeout)
		return c.checkHTTP(tool, child(key, "http"))
	}
	return c.fault(errors.New("a tool has exactly one of command, mcp and http"), `write command = ["/usr/bin/program", "argument"], or mcp = "SERVER"`, key...)
}

func (c *Config) checkHTTP(tool *Tool, key []keyPart) error {
	h := tool.HTTP
	if err := checkKnown(c, "apis", h.API, c.APIs, child(key, "api")...); err != nil {
		return err
	}
	if err := oneOf(h.Method, "GET", "POST", "PUT", "PATCH", "DELETE"); err != nil {
		return c.fault(err, "write the method in capitals", child(key, "method")...)
	}
	if h.Method == http.MethodDelete && tool.Effect != policy.Delete {
		return c.fault(errors.New("DELETE is a deletion"), `set effect = "delete", and name its target`, child(key, "method")...)
	}
	if !strings.HasPrefix(string(h.Path), "/") || strings.ContainsAny(string(h.Path), "?# ") {
		return c.fault(fmt.Errorf("%q is not a path", h.Path), "start it with /; arguments that it does not name go in the query or the body", child(key, "path")...)
	}
	for _, p := range h.Path.Placeholders() {
		if err := c.checkPlaceholder(tool, p, child(key, "path")); err != nil {
			return err
		}
	}
	if slices.Contains(slices.Collect(maps.Values(tool.Args)), File) {
		return c.fault(errors.New("an http tool sends JSON, and takes no file"), `use the type "text"`, key...)
	}
	return nil
}

// checkArg passes any name for an MCP tool, whose schema is not known until its server answers.
func (c *Config) checkArg(tool *Tool, arg string, key []keyPart) error {
	if _, known := tool.Args[arg]; known || tool.MCP != "" {
		return nil
	}
	return c.fault(fmt.Errorf("the tool has no argument %q", arg), Suggest(arg, slices.Collect(maps.Keys(tool.Args))), key...)
}

func (c *Config) checkPlaceholder(tool *Tool, p template.Placeholder, key []keyPart) error {
	switch {
	case p.Scope == "args":
		return c.checkArg(tool, p.Name, key)
	case p.Scope == "caller" && slices.Contains([]string{"account", "profile", "actor"}, p.Name):
		return nil
	}
	return c.fault(fmt.Errorf("%s is not a placeholder that porta knows", p), "write {args.NAME} or {caller.account}; a confirm may also name a fact", key...)
}

// typeOf returns the type of what a checked placeholder stands for.
func (t *Tool) typeOf(p template.Placeholder) ArgType {
	if p.Scope == "args" {
		return t.Args[p.Name]
	}
	return Line
}
