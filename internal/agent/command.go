package agent

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// callsIn finds the agents that a command line starts, each with its arguments:
// directly, behind a launcher such as env or npx, or in the text of sh -c. It
// never opens a script, which an earlier run may have written.
func callsIn(argv []string) map[string][]string {
	calls := map[string][]string{}
	findCalls(argv, calls)
	return calls
}

func findCalls(argv []string, calls map[string][]string) {
	for i, word := range argv {
		args := argv[i+1:]
		if name := agentNamed(word); name != "" {
			if earlier, ok := calls[name]; !ok || needsNoModel(earlier) {
				calls[name] = args
			}
			return
		}
		if isShell(word) {
			findInScript(inlineScript(args), calls)
			return
		}
		if i == 0 && !isLauncher(word) {
			return
		}
	}
}

func findInScript(script string, calls map[string][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			var argv []string
			for _, word := range call.Args {
				argv = append(argv, strings.Trim(script[word.Pos().Offset():word.End().Offset()], `"'`))
			}
			findCalls(argv, calls)
		}
		return true
	})
}

// inlineScript returns the text that a shell with these arguments runs for -c.
func inlineScript(args []string) string {
	for i, arg := range args {
		if i+1 < len(args) && strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			return args[i+1]
		}
	}
	return ""
}

func agentNamed(program string) string {
	segments := strings.Split(program, "/")
	for _, k := range kinds() {
		for _, pattern := range k.programs {
			end := segments[max(0, len(segments)-1-strings.Count(pattern, "/")):]
			if matches([]string{pattern}, strings.Join(end, "/")) {
				return k.name
			}
		}
	}
	return ""
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, path.Base(program))
}

func isLauncher(program string) bool {
	return slices.Contains([]string{
		"env", "exec", "command", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "xargs",
		"node", "npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "mise",
	}, path.Base(program))
}

// needsNoModel reports whether an agent called so only prints, or runs a command.
func needsNoModel(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"--version", "-V", "-v", "--help", "-h", "help", "sandbox"}, args[0])
}
