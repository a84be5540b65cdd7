package config

import (
	"fmt"
	"strings"

	"porta/internal/template"
)

// checkCommand refuses a command tool in which some argument, however well
// typed, could become an option or code.
func (c *Config) checkCommand(tool *Tool, key []keyPart) error {
	commandKey := child(key, "command")
	if err := c.checkProgram(tool.Command, commandKey); err != nil {
		return err
	}
	for i, name := range tool.Env {
		if err := c.checkVariable(name, child(key, "env", i)...); err != nil {
			return err
		}
	}
	isCode := make([]bool, len(tool.Command))
	stdinIsCode := markCode(tool.Command, isCode)
	for i, word := range tool.Command {
		if err := c.checkFilledIn(tool, template.Template(word), isCode[i], child(commandKey, i)); err != nil {
			return err
		}
		for _, p := range template.Template(word).Placeholders() {
			if tool.fillsInWords(p) && strings.HasPrefix(p.Before, "-") && !strings.Contains(p.Before, "=") {
				return c.fault(fmt.Errorf("%s could become part of an option's name", p),
					`write "--name={args.NAME}", or make the value a word of its own`, child(commandKey, i)...)
			}
		}
	}
	return c.checkFilledIn(tool, tool.Stdin, stdinIsCode, child(key, "stdin"))
}

func (c *Config) checkFilledIn(tool *Tool, text template.Template, isCode bool, key []keyPart) error {
	for _, p := range text.Placeholders() {
		if tool.leavesAlone(p) {
			continue
		}
		if err := c.checkPlaceholder(tool, p, key); err != nil {
			return err
		}
		if isCode && tool.fillsInWords(p) {
			return c.fault(fmt.Errorf("%s would be run as a command", p),
				`pass it as a word of its own, as in ["sh", "-c", "program \"$1\"", "sh", "{args.NAME}"]`, key...)
		}
	}
	return nil
}

// leavesAlone tells a script's own braces, as in ${process.argv}, from a placeholder or a slip at one.
func (t *Tool) leavesAlone(p template.Placeholder) bool {
	_, namesArg := t.Args[p.Name]
	_, inFact := t.Facts[p.Scope]
	return p.Scope != "args" && p.Scope != "caller" && !namesArg && !inFact
}

func (t *Tool) fillsInWords(p template.Placeholder) bool {
	return !t.leavesAlone(p) && t.typeOf(p).Worded()
}
