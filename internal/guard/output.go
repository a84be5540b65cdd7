package guard

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// output foretells what a harmless command prints, for those whose output is
// commonly deleted, killed or run. It may tell more than will be printed.
func (sh *shell) output(c command) string {
	o := parse(c.args, "")
	switch c.name {
	case "true", "false", ":", "exit", "return", "test", "[", "sleep", "wait", "mkdir", "touch":
		return ""
	case "ssh-agent", "pyenv", "rbenv", "nodenv", "fnm", "mise", "direnv", "conda", "micromamba", "opam", "dircolors":
		return "#" + unknown // settings, printed for eval
	case "echo":
		return echo(c.args)
	case "printf":
		return printf(c.args)
	case "pwd":
		return sh.dir + "\n"
	case "jobs":
		return ownPID + "\n"
	case "date", "seq", "whoami", "id", "hostname", "uname", "uuidgen", "nproc":
		return someName + "\n"
	case "which":
		return asLines(o.operands)
	case "dirname":
		return mapLines(o.operands, path.Dir)
	case "basename":
		return mapLines([]string{o.first()}, path.Base)
	case "realpath", "readlink":
		return mapLines(o.operands, func(p string) string { return resolve(sh.abs(p)) })
	case "mktemp":
		return sh.mktemp(c)
	case "ls":
		return sh.listing(o.operands)
	case "grep", "egrep", "rg":
		return sh.grep(c)
	case "tee":
		for _, file := range o.operands {
			sh.written[sh.abs(file)] = c.stdin
		}
		return c.stdin
	case "cat", "tac", "uniq", "sort":
		return sh.concatenation(o.operands, c.stdin)
	case "head", "tail":
		return sh.concatenation(parse(c.args, "-n -c").operands, c.stdin)
	}
	return unknown
}

func echo(args []string) string {
	escapes := false
	for len(args) > 0 && len(args[0]) > 1 && strings.TrimRight(args[0], "neE") == "-" {
		escapes, args = escapes || strings.Contains(args[0], "e"), args[1:]
	}
	if escapes {
		return printf([]string{`%b\n`, strings.Join(args, " ")})
	}
	return strings.Join(args, " ") + "\n"
}

func printf(args []string) string {
	if len(args) == 0 {
		return ""
	}
	var out strings.Builder
	for format, rest := args[0], args[1:]; out.Len() <= maxText; {
		text, used, err := expand.Format(nil, format, rest)
		if err != nil {
			return unknown
		}
		out.WriteString(text)
		if rest = rest[used:]; used == 0 || len(rest) == 0 {
			break
		}
	}
	return out.String()
}

func mapLines(items []string, change func(string) string) string {
	changed := make([]string, len(items))
	for i, item := range items {
		if changed[i] = unknown; !isUnknown(item) {
			changed[i] = change(item)
		}
	}
	return asLines(changed)
}

func (sh *shell) mktemp(c command) string {
	o := parse(c.args, "-p --suffix")
	name := cmp.Or(o.first(), "tmp.XXXXXXXXXX")
	if dirs := o.values("-p", "--tmpdir", "-t"); len(dirs) > 0 || len(o.operands) == 0 {
		name = path.Join(cmp.Or(append(dirs, sh.lookup("TMPDIR").String(), "/tmp")...), name)
	}
	return name + "\n"
}

// listing stands for the given files, and for whatever the given folders hold.
func (sh *shell) listing(paths []string) string {
	if len(paths) == 0 {
		return someName + "\n"
	}
	return mapLines(paths, func(p string) string {
		if info, err := os.Stat(sh.abs(p)); err == nil && info.IsDir() {
			return p + "/" + someName
		}
		return p
	})
}

func (sh *shell) grep(c command) string {
	o := parse(c.args, "-e -f -g -m -t -A -B -C --regexp --glob --type")
	paths := o.from(1)
	if o.has("-e", "-f", "--regexp", "--files") {
		paths = o.operands
	}
	switch {
	case o.has("-l", "-L", "--files-with-matches", "--files-without-match"):
		return sh.listing(paths)
	case o.has("-o", "--only-matching", "-r", "-R", "-c"):
		return unknown
	}
	return sh.concatenation(paths, c.stdin)
}

func (sh *shell) concatenation(files []string, stdin string) (out string) {
	if len(files) == 0 || slices.Contains(files, "-") {
		out = stdin
	}
	for _, file := range files {
		if file != "-" {
			out = bounded(out + sh.content(sh.abs(file)))
		}
	}
	return out
}
