package guard

import (
	"slices"
	"strings"
)

// find judges -delete and -exec as if every test matched.
func (sh *shell) find(c command) string {
	args := c.args
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E", "-x", "--"}, args[0]) {
		args = args[1:]
	}
	start := indexOrEnd(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	roots, expression := args[:start], args[start:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	found := make([]string, len(roots))
	for i, root := range roots {
		found[i] = strings.TrimSuffix(root, "/") + "/" + foundName(expression)
	}
	out := asLines(found)
	for i := 0; i < len(expression); i++ {
		switch expression[i] {
		case "-delete":
			sh.delete(c, found...)
		case "-exec", "-execdir", "-ok", "-okdir":
			argv := expression[i+1:]
			argv = argv[:indexOrEnd(argv, func(arg string) bool { return arg == ";" || arg == "+" })]
			out = sh.forEach(found, "{}", argv)
			i += len(argv)
		case "-printf":
			out = unknown
		}
	}
	return out
}

// foundName returns a pattern for the names that expression selects.
func foundName(expression []string) string {
	i := slices.Index(expression, "-name")
	alternatives := slices.ContainsFunc(expression, func(arg string) bool {
		return slices.Contains([]string{"-o", "-or", "-not", "!", ",", "-mindepth"}, arg)
	})
	if i < 0 || i+1 == len(expression) || alternatives {
		return someName
	}
	return expression[i+1]
}

func indexOrEnd(args []string, match func(string) bool) int {
	if i := slices.IndexFunc(args, match); i >= 0 {
		return i
	}
	return len(args)
}
