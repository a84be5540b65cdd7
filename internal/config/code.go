package config

import (
	"path/filepath"
	"slices"
	"strings"
)

// A syntax says how a program that runs other code reads its command line.
// Options are given by their letters, or by the first letter of their long names.
type syntax struct {
	role   role
	valued string // options that are followed by data
	script string // options that are followed by code
}

type role int

const (
	plain       role = iota // Its words are data, for all that porta knows.
	shell                   // Its first operand is a script or, after -c, the text of one.
	interpreter             // Its first operand is a script, unless an option gave one.
	launcher                // Its operands are another command.
	remote                  // It hands its words to a shell.
)

func syntaxOf(program string) syntax {
	switch strings.TrimRight(filepath.Base(program), "0123456789.") {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "pwsh":
		return syntax{shell, "oO", ""}
	case "python":
		return syntax{interpreter, "WX", ""} // What follows -c or -m is in effect its first operand.
	case "perl", "ruby", "lua":
		return syntax{interpreter, "Ir", "eE"}
	case "node":
		return syntax{interpreter, "r", "ep"}
	case "php":
		return syntax{interpreter, "cd", "rf"}
	case "awk", "gawk", "mawk", "sed":
		return syntax{interpreter, "Fv", "ef"}
	case "env":
		return syntax{launcher, "uC", ""}
	case "sudo", "doas":
		return syntax{launcher, "ugCDp", ""}
	case "timeout":
		return syntax{launcher, "sk", ""}
	case "xargs":
		return syntax{launcher, "adEILnPs", ""}
	case "nohup", "nice", "setsid", "busybox":
		return syntax{launcher, "", ""}
	case "ssh":
		return syntax{remote, "bBcDeEFiIJlLmoOpQRSwW", ""}
	case "su", "watch", "parallel":
		return syntax{remote, "", ""}
	}
	return syntax{}
}

// markCode marks the words of a command that name a program or are read as a
// script, and reports whether its input is one too.
func markCode(words []string, isCode []bool) (inputIsCode bool) {
	if len(words) == 0 {
		return false
	}
	isCode[0] = true
	s := syntaxOf(words[0])
	if s.role == plain { // A shell may yet stand further on, as after "docker exec".
		for i := 1; i+1 < len(words); i++ {
			if syntaxOf(words[i]).role == shell && takesNext(words[i+1], "c") {
				return markCode(words[i:], isCode[i:])
			}
		}
		return false
	}
	operand, scripted := s.markOptions(words, isCode)
	switch {
	case s.role == launcher:
		return markCode(words[operand:], isCode[operand:])
	case s.role == remote:
		for i := range isCode {
			isCode[i] = true
		}
		command := strings.Fields(strings.Join(words[min(operand+1, len(words)):], " "))
		return len(command) == 0 && operand < len(words) || markCode(command, make([]bool, len(command)))
	case scripted:
		return false
	case operand == len(words) || words[operand] == "-" || s.role == shell && slices.Contains(words[:operand], "-s"):
		return true
	}
	isCode[operand] = true
	return false
}

// markOptions marks the code among the options, and returns the place of the first operand.
func (s syntax) markOptions(words []string, isCode []bool) (operand int, scripted bool) {
	for i := 1; i < len(words); i++ {
		word, hasNext := words[i], i+1 < len(words)
		name, _, assigns := strings.Cut(word, "=")
		switch {
		case word == "--":
			return i + 1, scripted
		case hasNext && takesNext(word, s.script):
			i++
			isCode[i], scripted = true, true
		case hasNext && takesNext(word, s.valued):
			i++
		case len(word) > 1 && word[0] == '-':
			isCode[i] = true
			scripted = scripted || assigns && takesNext(name, s.script)
		case s.role == launcher && (assigns && isIdentifier(name) || isAmount(word)):
		default:
			return i, scripted
		}
	}
	return len(words), scripted
}

// takesNext reports whether word is an option, or a cluster that ends in one, with one of these letters.
func takesNext(word, letters string) bool {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		known := slices.Contains([]string{"eval", "print", "expression", "file", "require", "signal", "user", "unset"}, long)
		return known && strings.Contains(letters, long[:1])
	}
	return len(word) > 1 && word[0] == '-' && !strings.Contains(word, "=") && strings.Contains(letters, word[len(word)-1:])
}

func isAmount(word string) bool {
	return strings.Trim(word, "0123456789.smhd") == "" && strings.ContainsAny(word, "0123456789")
}
