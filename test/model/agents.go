package model

import (
	"path/filepath"
	"slices"
	"testing"

	"porta/test/rig"
)

// An Agent is one of the real agents that test/tools pins.
type Agent struct {
	Name   string // "codex" or "claude"
	Path   string // the native binary
	KeyVar string // the variable that holds its owner's API key
	Meter  string // "openai" or "anthropic"
	Route  string // what it calls with an API key, as in an API's allow

	unattended, resume []string
}

// Codex returns the pinned Codex.
func Codex(tb testing.TB) Agent {
	tb.Helper()
	return Agent{
		Name: "codex", Path: installed(tb, "@openai/codex-linux-*/vendor/*/bin/codex"),
		KeyVar: "OPENAI_API_KEY", Meter: "openai", Route: "POST /v1/responses",
		unattended: []string{"exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"},
		resume:     []string{"resume", "--last"},
	}
}

// Claude returns the pinned Claude Code.
func Claude(tb testing.TB) Agent {
	tb.Helper()
	return Agent{
		Name: "claude", Path: installed(tb, "@anthropic-ai/claude-code-linux-*/claude"),
		KeyVar: "ANTHROPIC_API_KEY", Meter: "anthropic", Route: "POST /v1/messages",
		unattended: []string{"-p", "--dangerously-skip-permissions"},
		resume:     []string{"--continue"},
	}
}

// CodexLauncher returns the script that npm puts on PATH as codex.
func CodexLauncher(tb testing.TB) string {
	tb.Helper()
	return installed(tb, "@openai/codex/bin/codex.js")
}

// Each runs test once for each agent, as subtests.
func Each(t *testing.T, test func(*testing.T, Agent)) {
	for _, agent := range []Agent{Codex(t), Claude(t)} {
		t.Run(agent.Name, func(t *testing.T) { test(t, agent) })
	}
}

// Command returns the command line that works with the agent's own prompts
// off. The last of args is usually the prompt.
func (a Agent) Command(args ...string) []string {
	return slices.Concat([]string{a.Path}, a.unattended, args)
}

// Resume is Command for a prompt that continues the latest session.
func (a Agent) Resume(prompt string) []string {
	return append(a.Command(a.resume...), prompt)
}

// Config returns the part of a porta.toml that points the agent at m.
func (a Agent) Config(m *Model) string {
	return "[apis.model]\nurl = '" + m.URL + "'\nsecret = { env = '" + a.KeyVar + "' }\n" +
		"allow = ['" + a.Route + "']\nmeter = '" + a.Meter + "'\n"
}

// installed finds a file of a pinned package.
func installed(tb testing.TB, pattern string) string {
	tb.Helper()
	matches, _ := filepath.Glob(filepath.Join(rig.Repository(), "test/tools/node_modules", pattern))
	if len(matches) == 0 {
		rig.Missing(tb, pattern+" is not installed: run `npm ci --ignore-scripts --prefix test/tools`")
	}
	path, err := filepath.EvalSymlinks(matches[0])
	if err != nil {
		tb.Fatal(err)
	}
	return path
}
