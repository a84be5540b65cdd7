package guard

import (
	"slices"
	"strings"
)

// options are a command's arguments, read as getopt reads them.
type options struct {
	flags    []flag
	operands []string
	dashed   int // how many of the operands follow "--"
}

type flag struct{ name, value string }

// parse reads flags wherever they stand. valued lists, with spaces between
// them, the flags that take a value.
func parse(args []string, valued string) (o options) {
	for names := strings.Fields(valued); ; {
		rest, dashes := o.readFlags(args, names)
		if dashes || len(rest) == 0 {
			o.operands, o.dashed = append(o.operands, rest...), len(rest)
			return o
		}
		o.operands, args = append(o.operands, rest[0]), rest[1:]
	}
}

// parseLeading is parse for a command whose first operand starts another command.
func parseLeading(args []string, valued string) (o options) {
	o.operands, _ = o.readFlags(args, strings.Fields(valued))
	return o
}

// readFlags consumes args up to the first operand, or through "--".
func (o *options) readFlags(args, valued []string) (rest []string, dashes bool) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			return args, true
		}
		last, complete := o.readCluster(arg, valued)
		if !complete && len(args) > 0 {
			last.value, args = args[0], args[1:]
		}
		o.flags = append(o.flags, last)
	}
	return args, false
}

// readCluster records all but the last flag of an argument such as -xvf. That
// one is incomplete if its value is the next argument.
func (o *options) readCluster(arg string, valued []string) (last flag, complete bool) {
	if strings.HasPrefix(arg, "--") {
		name, value, hasValue := strings.Cut(arg, "=")
		return flag{name, value}, hasValue || !slices.Contains(valued, name)
	}
	for i := 1; ; i++ {
		name, rest := "-"+arg[i:i+1], arg[i+1:]
		if slices.Contains(valued, name) {
			return flag{name, rest}, rest != ""
		}
		if rest == "" {
			return flag{name: name}, true
		}
		o.flags = append(o.flags, flag{name: name})
	}
}

// values returns the value of each use of the named flags. A long flag may be cut short.
func (o options) values(names ...string) (values []string) {
	for _, f := range o.flags {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, f.name) }) {
			values = append(values, f.value)
		}
	}
	return values
}

func (o options) has(names ...string) bool { return len(o.values(names...)) > 0 }

// first returns the first operand, or "".
func (o options) first() string {
	if len(o.operands) == 0 {
		return ""
	}
	return o.operands[0]
}

// from returns the operands from index i on.
func (o options) from(i int) []string { return o.operands[min(i, len(o.operands)):] }
