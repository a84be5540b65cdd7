package guard

import (
	"slices"
	"strings"
)

// unwrap follows the command that c starts, if c is a wrapper or a shell.
func (sh *shell) unwrap(c command) (out string, ok bool) {
	switch c.name {
	case "sh", "bash", "dash", "ash", "ksh", "zsh":
		return sh.interpreter(c), true
	case "eval":
		return sh.eval(strings.Join(c.args, " "), c.stdin), true
	case "source", ".":
		return sh.scriptFile(parseLeading(c.args, "").first(), c.stdin), true
	case "command", "builtin":
		o := parseLeading(c.args, "")
		if o.has("-v", "-V") {
			return asLines(o.operands), true
		}
		return sh.run(o.operands, c.stdin), true
	case "env":
		return sh.fork().envCommand(c), true
	case "sudo", "doas":
		return sh.fork().sudo(c), true
	case "xargs":
		return sh.xargs(c), true
	case "parallel":
		return sh.parallel(c), true
	case "watch":
		return sh.spawn().program(strings.Join(parseLeading(c.args, "-n --interval").operands, " "), unknown), true
	case "su", "runuser", "script":
		return sh.spawn().program(asLines(parse(c.args, "-c --command").values("-c", "--command")), c.stdin), true
	case "flock":
		argv := parseLeading(c.args, "-w -E --timeout --conflict-exit-code").from(1)
		if len(argv) == 2 && (argv[0] == "-c" || argv[0] == "--command") {
			return sh.spawn().program(argv[1], c.stdin), true
		}
		return sh.fork().run(argv, c.stdin), true
	}
	valued, own, ok := prefixSyntax(c.name)
	if !ok {
		return "", false
	}
	return sh.fork().run(parseLeading(c.args, valued).from(own), c.stdin), true
}

// prefixSyntax describes the programs that only put words before a command:
// their flags that take a value, and how many operands are their own.
func prefixSyntax(name string) (valued string, own int, ok bool) {
	switch name {
	case "nohup", "setsid", "busybox", "unbuffer", "chronic", "caffeinate":
		return "", 0, true
	case "exec":
		return "-a", 0, true
	case "nice", "ionice":
		return "-n -c --adjustment --class --classdata", 0, true
	case "time":
		return "-f -o --format --output", 0, true
	case "stdbuf":
		return "-i -o -e --input --output --error", 0, true
	case "strace":
		return "-e -o -p -s", 0, true
	case "npx", "bunx", "pnpx":
		return "-p --package", 0, true
	case "timeout":
		return "-k -s --kill-after --signal", 1, true
	case "chrt", "taskset":
		return "", 1, true
	}
	return "", 0, false
}

func (sh *shell) interpreter(c command) string {
	args := slices.Clone(c.args)
	for i, arg := range args {
		if len(arg) == 2 && arg[0] == '+' { // +e is read as -e is
			args[i] = "-" + arg[1:]
		}
	}
	o := parseLeading(args, "-o -O --rcfile --init-file")
	child := sh.spawn()
	switch {
	case o.has("-n", "--version", "--help"):
		return unknown
	case o.has("-c"):
		if rest := o.from(1); len(rest) > 0 {
			child.set("0", rest[0])
			child.params = rest[1:]
		}
		return child.program(o.first(), c.stdin)
	case o.has("-s") || len(o.operands) == 0 || o.operands[0] == "-":
		child.params = o.operands
		return child.program(c.stdin, unknown)
	}
	return child.scriptFile(o.operands[0], c.stdin)
}

// scriptFile follows a script that only poses as a file. A real file is a
// program like any other, and is not read.
func (sh *shell) scriptFile(path, stdin string) string {
	switch {
	case path == "/dev/stdin":
		return sh.eval(stdin, unknown)
	case strings.HasPrefix(path, "/dev/fd/"):
		return sh.eval(sh.content(path), stdin)
	}
	return unknown
}

func (sh *shell) envCommand(c command) string {
	o := parseLeading(c.args, "-u -C -S --unset --chdir --split-string")
	for _, dir := range o.values("-C", "--chdir") {
		sh.chdir(dir)
	}
	for _, name := range o.values("-u", "--unset") {
		sh.set(name, "")
	}
	argv := o.operands
	if o.first() == "-" {
		argv = argv[1:]
	}
	if split := o.values("-S", "--split-string"); len(split) > 0 {
		sh.params = c.args[1+slices.IndexFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, split[0]) }):]
		return sh.eval(`env `+split[0]+` "$@"`, c.stdin)
	}
	return sh.run(sh.export(argv), c.stdin)
}

func (sh *shell) sudo(c command) string {
	o := parseLeading(c.args, "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --chdir")
	for _, dir := range o.values("-D", "--chdir") {
		sh.chdir(dir)
	}
	if o.has("-i", "--login") {
		sh.chdir(unknown)
	}
	if len(o.operands) == 0 && o.has("-s", "-i", "--shell", "--login") {
		return sh.spawn().program(c.stdin, unknown)
	}
	return sh.run(sh.export(o.operands), c.stdin)
}

// export applies the NAME=VALUE words that lead argv, and returns the rest.
func (sh *shell) export(argv []string) []string {
	for i, arg := range argv {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return argv[i:]
		}
		sh.store(name, text(value), true)
	}
	return nil
}

func (sh *shell) xargs(c command) string {
	o := parseLeading(c.args, "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars")
	input := c.stdin
	for _, file := range o.values("-a", "--arg-file") {
		input = sh.content(sh.abs(file))
	}
	if len(o.operands) == 0 {
		return input
	}
	if marks := o.values("-I", "-J", "-i", "--replace"); len(marks) > 0 {
		return sh.forEach(lines(input), marks[0], o.operands)
	}
	items := lines(input)
	if !o.has("-0", "--null", "-d", "--delimiter") {
		items = strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(input))
	}
	return sh.fork().run(slices.Concat(o.operands, items), unknown)
}

func (sh *shell) parallel(c command) string {
	words, items := parseLeading(c.args, "-j -n -N -P --jobs").operands, lines(c.stdin)
	if i := slices.Index(words, ":::"); i >= 0 {
		words, items = words[:i], words[i+1:]
	}
	script := strings.Join(words, " ")
	if !strings.Contains(script, "{}") {
		script += " {}"
	}
	return sh.forEach(items, "{}", []string{"sh", "-c", script})
}

// forEach follows argv once for each item, with the item in place of mark, or of {}.
func (sh *shell) forEach(items []string, mark string, argv []string) string {
	if mark == "" {
		mark = "{}"
	}
	var out strings.Builder
	for _, item := range items {
		filled := make([]string, len(argv))
		for i, arg := range argv {
			filled[i] = strings.ReplaceAll(arg, mark, item)
		}
		out.WriteString(sh.fork().run(filled, unknown))
	}
	return out.String()
}
