package agent

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestCallsIn(t *testing.T) {
	for line, want := range map[string]string{
		"codex|exec|ask claude":                           "codex",
		"/x/@openai/codex/bin/codex.js":                   "codex",
		"./codex-x86_64-unknown-linux-musl":               "codex",
		"/h/.local/share/claude/versions/2.1.358|-p":      "claude",
		"node|/x/@anthropic-ai/claude-code/cli.js":        "claude",
		"npx|-y|@anthropic-ai/claude-code@latest":         "claude",
		"npx|@openai/codex@0.177.4":                       "codex",
		"env|A=1|timeout|1h|claude|codex":                 "claude",
		`bash|-lc|cd src && "$HOME/bin/codex" exec 'go'`:  "codex",
		"sh|-c|while :; do codex exec x; claude -p; done": "claude codex",
		"nice|sh|-c|x=$(exec claude -p hi)":               "claude",

		"grep|codex|README.md":              "",
		"git|commit|-m|claude":              "",
		"sh|-c|echo codex; cat ~/.claude/x": "",
		"sh|codex":                          "",
		"sh|-c|codex 'unclosed":             "",
		"./night.sh":                        "",
		"/opt/codex/bin/rg":                 "",
	} {
		got := strings.Join(slices.Sorted(maps.Keys(callsIn(strings.Split(line, "|")))), " ")
		if got != want {
			t.Errorf("%s calls %q, want %q", line, got, want)
		}
	}
}
