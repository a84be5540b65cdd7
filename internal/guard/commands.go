package guard

import (
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// command is a simple command, fully expanded.
type command struct {
	name  string // without its folder
	args  []string
	stdin string
}

// run judges one simple command, and any that it starts.
func (sh *shell) run(argv []string, stdin string) string {
	if len(argv) == 0 || !sh.spend(1) {
		return ""
	}
	c := command{path.Base(argv[0]), argv[1:], stdin}
	if isUnknown(c.name) {
		sh.refuse(c, "what it runs is known only once it runs",
			"name the program itself; save a generated or downloaded script to a file, read it, and then run that file")
		return unknown
	}
	return bounded(sh.nested(func() string { return sh.dispatch(c) }))
}

func (sh *shell) dispatch(c command) string {
	switch c.name {
	case "git":
		return sh.fork().git(c)
	case "find":
		return sh.find(c)
	case "rm", "rmdir", "unlink", "rimraf":
		sh.delete(c, parse(c.args, "").operands...)
	case "shred":
		sh.delete(c, parse(c.args, "-n -s --iterations --size --random-source").operands...)
	case "rsync":
		sh.rsync(c)
	case "kill":
		sh.kill(c)
	case "pkill", "killall", "killall5", "skill", "fkill", "kill-port", "fuser":
		sh.killByName(c)
	default:
		if sh.builtin(c) {
			return ""
		}
		if out, ok := sh.unwrap(c); ok {
			return out
		}
		return sh.output(c)
	}
	return ""
}

// builtin applies c if it is one of those that change the shell itself.
func (sh *shell) builtin(c command) bool {
	o := parseLeading(c.args, "")
	switch c.name {
	case "cd":
		sh.cd(o.operands)
	case "pushd":
		sh.pushed = append(sh.pushed, sh.dir)
		sh.cd(o.operands)
	case "popd":
		if last := len(sh.pushed) - 1; last >= 0 {
			sh.chdir(sh.pushed[last])
			sh.pushed = sh.pushed[:last]
		}
	case "set":
		if o = parseLeading(c.args, "-o"); len(o.operands) > 0 && !strings.HasPrefix(o.operands[0], "+") {
			sh.params = o.operands
		}
	case "shift":
		n, _ := strconv.Atoi(o.first())
		sh.params = sh.params[min(max(n, 1), len(sh.params)):]
	case "unset":
		for _, name := range o.operands {
			sh.vars[name] = expand.Variable{}
		}
	case "read":
		sh.read(c)
	case "mapfile", "readarray":
		sh.store(parse(c.args, "-d -n -O -s -u").first(), list(lines(c.stdin)), false)
	case "trap":
		*sh.traps = append(*sh.traps, o.first())
	default:
		return false
	}
	return true
}

func (sh *shell) cd(operands []string) {
	switch {
	case len(operands) == 0:
		sh.chdir(expansion{shell: sh}.Get("HOME").String())
	case operands[0] == "-":
		sh.chdir(expansion{shell: sh}.Get("OLDPWD").String())
	default:
		sh.chdir(operands[0])
	}
}

func (sh *shell) read(c command) {
	names := parse(c.args, "-d -n -N -p -t -u -i").operands
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	line, _, _ := strings.Cut(c.stdin, "\n")
	values := expand.ReadFields(nil, line, len(names), true)
	for i, name := range names {
		if i < len(values) {
			sh.set(name, values[i])
		} else {
			sh.set(name, unknown)
		}
	}
}
