package setup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/render"
)

const (
	sectionStart = "<!-- porta: begin. `porta init --agents-md` rewrites this section. -->"
	sectionEnd   = "<!-- porta: end -->"
)

// WithActions returns an AGENTS.md that lists the irreversible actions under c,
// and the way each is handled. It replaces an earlier list, and nothing else.
func WithActions(text []byte, c *config.Config) ([]byte, error) {
	newline := newlineOf(text)
	section := []byte(strings.ReplaceAll(actionsSection(c), "\n", newline))
	before, rest, started := bytes.Cut(text, []byte(sectionStart))
	_, after, ended := bytes.Cut(rest, []byte(sectionEnd))
	switch {
	case !started:
		return slices.Concat(endParagraph(text, newline), section, []byte(newline)), nil
	case !ended:
		return nil, hint.With(errors.New("porta's section of AGENTS.md has a beginning and no end"),
			"put the line %s back, or remove the section", sectionEnd)
	}
	return slices.Concat(before, section, after), nil
}

func actionsSection(c *config.Config) string {
	var table strings.Builder
	row := func(action, handling string) {
		fmt.Fprintf(&table, "| %s | %s |\n", strings.ReplaceAll(render.Line(action), "|", `\|`), handling)
	}
	const waits = "Waits for approval."
	row("`git push`", "Each ref becomes a request, and git exits non-zero saying so. Do not push again.")
	row("A forced push; deleting a remote branch or tag", "A deletion: each needs an approval of its own.")
	if slices.Contains(c.Network.Presets, config.PresetNpm) {
		row("`npm publish`, and any other write to the registry", waits)
	}
	if slices.Contains(c.Network.Presets, config.PresetGitHub) {
		row("Opening a pull request or commenting on GitHub", waits)
	}
	if slices.Contains(c.Network.Presets, config.PresetGitLab) {
		row("Opening a merge request or commenting on GitLab", waits)
	}
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		for _, rule := range c.APIs[name].Ask {
			row(fmt.Sprintf("`%s` on the %s API", rule, name), waits+" `porta wait ID` gives the reply.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		tool := c.Tools[name]
		call := tool.Usage(name)
		switch tool.Effect {
		case policy.Read:
		case policy.Delete:
			row("`"+call+"`", "A deletion: each target needs an approval of its own.")
		default:
			row("`"+call+"`", waits)
		}
	}
	row("Changing git hooks or config, agent settings, `.envrc` or editor tasks", "Set aside when the run ends, and offered as one request.")
	row("Discarding uncommitted work (`git reset --hard`, `git clean -f`)", "Refused. Commit or stash first.")
	row("Deleting or overwriting files in the workspace", "Allowed. The owner can take it back with `porta undo`.")
	row("Writing anywhere else, reaching other hosts, reading secrets", "Refused.")

	return sectionStart + `
## Irreversible actions

Under porta, an action that cannot be taken back is queued for the owner, not done. Note the request's id,
say that it waits, and go on with other work. ` + "`porta show ID` tells its state; `porta ask TEXT` asks a question." + `

| Action | What happens |
|---|---|
` + table.String() + sectionEnd
}
