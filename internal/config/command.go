package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/template"
)

// checkCommand refuses a command tool in which some argument, however well
// typed, could become an option, code, a recipient or a mail header.
func (c *Config) checkCommand(tool *Tool, key []keyPart) error {
	commandKey, stdinKey := child(key, "command"), child(key, "stdin")
	if err := c.checkProgram(tool.Command, commandKey); err != nil {
		return err
	}
	for i, name := range tool.Env {
		if err := c.checkVariable(name, child(child(key, "env"), i)...); err != nil {
			return err
		}
	}
	isCode, stdinIsCode := codeIn(tool.Command)
	for i, word := range tool.Command {
		for _, p := range template.Template(word).Placeholders() {
			if err := c.checkInWord(tool, p, isCode[i], child(commandKey, i)); err != nil {
				return err
			}
		}
	}
	for _, p := range tool.Stdin.Placeholders() {
		if err := c.checkInStdin(tool, p, stdinIsCode, stdinKey); err != nil {
			return err
		}
	}
	return nil
}

const passAsData = `pass it as a word of its own, as in ["sh", "-c", "program \"$1\"", "sh", "{args.NAME}"]`

func (c *Config) checkInWord(tool *Tool, p template.Placeholder, isCode bool, key []keyPart) error {
	if err := c.checkPlaceholder(tool, p, key); err != nil {
		return err
	}
	switch {
	case !tool.typeOf(p).Worded():
		return nil
	case isCode:
		return c.fault(fmt.Errorf("%s would be run as a command", p), passAsData, key...)
	case strings.HasPrefix(p.Before, "-") && !strings.Contains(p.Before, "="):
		return c.fault(fmt.Errorf("%s could become part of an option's name", p),
			`write "--name={args.NAME}", or make the value a word of its own`, key...)
	}
	return nil
}

func (c *Config) checkInStdin(tool *Tool, p template.Placeholder, isCode bool, key []keyPart) error {
	if err := c.checkPlaceholder(tool, p, key); err != nil {
		return err
	}
	argType := tool.typeOf(p)
	header, inHeader := mailHeaderAt(tool.Stdin, p)
	switch {
	case !argType.Worded():
		return nil
	case isCode:
		return c.fault(fmt.Errorf("%s would be run as a command", p), passAsData, key...)
	case inHeader && (header == "" || argType == Text):
		return c.fault(fmt.Errorf("%s could add a mail header", p),
			`in a header use a "line" or "email" argument, after the header's name; an empty line starts the body`, key...)
	case slices.Contains([]string{"to", "cc", "bcc"}, strings.TrimPrefix(header, "resent-")) && argType != Email:
		return c.fault(fmt.Errorf("%s could add a recipient", p), `give it the type "email"`, key...)
	}
	return nil
}

// mailHeaderAt reports whether p stands among the headers of a template that
// starts like a mail, and in which; header is empty where p could name one.
func mailHeaderAt(stdin template.Template, p template.Placeholder) (header string, inHeader bool) {
	before := strings.ReplaceAll(p.Before, "\r", "")
	if first, _, found := strings.Cut(string(stdin), ":"); !found || !isName(first) || strings.Contains(before, "\n\n") {
		return "", false
	}
	unfolded := strings.NewReplacer("\n ", " ", "\n\t", " ").Replace(before)
	name, _, named := strings.Cut(unfolded[strings.LastIndexByte(unfolded, '\n')+1:], ":")
	if !named {
		return "", true
	}
	return strings.ToLower(name), true
}

// codeIn marks the words of a command that name a program or are read as a
// script, for the shells, interpreters and launchers that porta knows.
func codeIn(command []string) (isCode []bool, stdinIsCode bool) {
	isCode = make([]bool, len(command))
	isCode[0] = true
	expectCode := false
	for i, word := range command {
		switch {
		case i > 0 && !expectCode:
			return isCode, false
		case i > 0 && isOptionOfLauncher(command[i-1], word):
			continue
		}
		isCode[i] = true
		switch strings.TrimRight(filepath.Base(word), "0123456789.") {
		case "ssh", "su", "watch", "parallel": // These hand all their words to a shell.
			for rest := i; rest < len(command); rest++ {
				isCode[rest] = true
			}
			return isCode, false
		case "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "pwsh", "busybox",
			"python", "perl", "ruby", "node", "php", "lua", "awk", "gawk", "sed",
			"env", "sudo", "doas", "nohup", "nice", "setsid", "timeout", "xargs":
			expectCode = true
		default:
			expectCode = false
		}
	}
	return isCode, expectCode
}

// isOptionOfLauncher reports whether word comes before the program or script
// of a launcher: an option, an option's value, an assignment or a time.
func isOptionOfLauncher(previous, word string) bool {
	name, _, assigns := strings.Cut(word, "=")
	previousTakesCode := strings.HasPrefix(previous, "-") && strings.ContainsAny(previous[len(previous)-1:], "ceS")
	return strings.HasPrefix(word, "-") || !previousTakesCode && (assigns && isIdentifier(name) ||
		strings.Trim(word, "0123456789.smhd") == "" && strings.ContainsAny(word, "0123456789") ||
		previous == "-u" || strings.HasPrefix(previous, "-") && strings.HasSuffix(previous, "o"))
}
