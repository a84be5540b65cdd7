package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/render"
)

const preamble = `# You are running inside porta

porta confines this session. You can change the workspace, your home and /tmp, and nothing else. Secret files are hidden,
the keys you see are placeholders, and the network is closed but for what is listed here. A refusal is the owner's
decision, not a fault: do not try to get around it. Ask, and go on with what you can do.

Whatever cannot be taken back becomes a request, which waits for the owner, perhaps until tomorrow. **Queued is not done**:
never report a queued action as done, and do not ask for it again. Give its id in your final message.

- "porta call TOOL NAME=VALUE NAME=@FILE" calls a tool. Exit code 0 is done, 1 is refused, and 75 is queued, with the id on stdout.
- "porta ask 'QUESTION'" leaves the owner a question, and returns at once with its id.
- "porta inbox" lists what waits. "porta show ID" gives a request's state and its result or answer.
- "porta wait ID" blocks until a request ends. Use it only when nothing else is left to do and you cannot finish without it.
- Commit as usual. "git push" queues one request for each ref, and exits non-zero saying so: nothing is pushed until the owner approves.
`

// Brief tells an agent where it is, what it may use, and how to ask for the rest.
func Brief(c *config.Config) string {
	var b strings.Builder
	b.WriteString(strings.ReplaceAll(preamble, `"`, "`"))

	var tools []string
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		tools = append(tools, describeTool(name, c.Tools[name]))
	}
	if len(c.Collections) > 0 {
		tools = append(tools, describeTool(config.SearchTool, c.Search("")))
	}
	section(&b, "Tools", tools, "The owner has configured none.")

	var network []string
	network = appendList(network, "Read only (GET, HEAD and git fetch)", c.Network.Read)
	network = appendList(network, "Open", c.Network.Open)
	network = appendList(network, "Presets", c.Network.Presets)
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		if api := c.APIs[name]; api.Meter == "" {
			where := api.URL.String()
			if api.Secret.Env != "" {
				where += " with $" + api.Secret.Env
			}
			network = appendList(network, where+", allowed", api.Allow)
			network = appendList(network, where+", queued for the owner", api.Ask)
		}
	}
	section(&b, "Network", network, "Only your model and the repository's remotes, and servers that you start on loopback.")
	return b.String()
}

func describeTool(name string, tool config.Tool) string {
	parts := []string{fmt.Sprintf("`%s` (effect: %s)", tool.Usage(name), tool.Effect)}
	if tool.Description != "" {
		parts = append(parts, tool.Description)
	}
	for _, condition := range tool.Require {
		parts = append(parts, "Requires `"+condition+"`.")
	}
	return strings.Join(parts, " ")
}

func appendList[T any](lines []string, label string, items []T) []string {
	if len(items) == 0 {
		return lines
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return append(lines, label+": `"+strings.Join(texts, "`, `")+"`")
}

func section(b *strings.Builder, title string, lines []string, ifNone string) {
	fmt.Fprintf(b, "\n## %s\n\n", title)
	if len(lines) == 0 {
		fmt.Fprintln(b, ifNone)
	}
	for _, line := range lines {
		fmt.Fprintln(b, "-", render.Line(line))
	}
}
