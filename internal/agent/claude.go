package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/egress"
	"porta/internal/hint"
	"porta/internal/login"
	"porta/internal/meter"
	"porta/internal/sandbox"
)

const (
	anthropicURL    = "https://api.anthropic.com"
	anthropicKey    = "ANTHROPIC_API_KEY"
	anthropicBearer = "ANTHROPIC_AUTH_TOKEN"
	claudeToken     = "CLAUDE_CODE_OAUTH_TOKEN"
	claudeFolder    = "CLAUDE_CONFIG_DIR"
	// claudeState lies beside Claude Code's folder, or in it once that is moved.
	claudeState = ".claude.json"
)

func claudeKind() kind {
	return kind{
		name: "claude", dialect: meter.Anthropic,
		programs: []string{"claude", "claude.exe", "claude/versions/*", "claude-code/cli*", "@anthropic-ai/claude-code", "@anthropic-ai/claude-code@*"},
		keys:     []string{anthropicKey, anthropicBearer, claudeToken},
		folder:   ".claude", folderVariable: claudeFolder, beside: []string{claudeState, claudeState + ".backup", claudeState + ".lock"},
		history: []string{"projects", "history.jsonl", "file-history", "plans", "tasks", "todos", "paste-cache", "image-cache"},
		unneeded: func() []egress.API {
			return []egress.API{quiet(anthropicURL, "GET /api/**", "POST /api/event_logging/**", "POST /api/eval/**")}
		},
		open: openClaude,
	}
}

// claudeTuning lists the variables that choose models and limits.
func claudeTuning() []string {
	return strings.Fields(`ANTHROPIC_MODEL ANTHROPIC_*_MODEL CLAUDE_CODE_SUBAGENT_MODEL CLAUDE_CODE_EFFORT_LEVEL CLAUDE_CODE_DISABLE_*
		CLAUDE_CODE_MAX_* CLAUDE_AUTOCOMPACT_* MAX_THINKING_TOKENS MAX_MCP_OUTPUT_TOKENS BASH_*_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH API_TIMEOUT_MS`)
}

func claudeSchema() schema {
	s := schema{
		known: strings.Fields(`model fallbackModel availableModels modelOverrides modelSettings effortLevel alwaysThinkingEnabled fastMode agent
			outputStyle language theme editorMode verbose viewMode spinner* show* syntaxHighlightingDisabled prefersReducedMotion
			permissions sandbox attribution includeCoAuthoredBy includeGitInstructions respectGitignore claudeMdExcludes skillOverrides
			cleanupPeriodDays plansDirectory autoMemoryEnabled autoCompact* skipAutoPermissionPrompt`),
		replaced: strings.Fields(`$schema autoUpdates* forceLogin* feedbackSurvey* skipDangerousModePermissionPrompt skipWebFetchPreflight
			env/ANTHROPIC_BASE_URL env/` + anthropicKey + ` env/` + anthropicBearer + ` env/` + claudeToken),
	}
	for _, name := range claudeTuning() {
		s.known = append(s.known, "env/"+name)
	}
	return s
}

type claude struct {
	*transfer
	settings, state table
}

func openClaude(t *transfer) (agent, error) {
	settings, err := t.read(t.path("settings.json"))
	if err != nil {
		return nil, err
	}
	state, err := t.read(filepath.Join(cmp.Or(os.Getenv(claudeFolder), t.place.Home), claudeState))
	return claude{t, settings, state}, err
}

// getenv reads a variable as the owner's Claude Code would see it.
func (c claude) getenv(name string) string {
	return cmp.Or(c.settings.at("env").text(name), os.Getenv(name))
}

// preset chooses in the order in which Claude Code does.
func (c claude) preset() (model, error) {
	for _, cloud := range []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		if !slices.Contains([]string{"", "0", "false"}, c.getenv(cloud)) {
			return model{}, hint.With(fmt.Errorf("porta has no preset for %s", cloud), "unset it, or %s", describeModel)
		}
	}
	m, err := modelAt(cmp.Or(c.getenv("ANTHROPIC_BASE_URL"), anthropicURL), "POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models")
	if err != nil {
		return model{}, err
	}
	for _, variable := range []string{anthropicBearer, anthropicKey, claudeToken} {
		if secret := c.getenv(variable); secret != "" && !c.declined(secret) {
			m.Credential, m.source = egress.Fixed(secret), variable
			return m, nil
		}
	}
	if c.settings.text("apiKeyHelper") != "" {
		return model{}, hint.With(errors.New("porta does not run its apiKeyHelper"), "%s and secret = { command = [...] }", describeModel)
	}

	if _, err := c.read(c.path(login.ClaudeFile)); err != nil {
		return model{}, err
	}
	if m.login, err = login.Claude(c.from); !errors.Is(err, login.ErrNone) {
		m.Credential = m.login
		return m, err
	}
	if key := c.state.text("primaryApiKey"); key != "" {
		m.Credential = egress.Fixed(key)
		return m, nil
	}
	return model{}, hint.With(ErrNoCredential, "set %s, or sign in outside porta with `claude auth login`", anthropicKey)
}

// declined reports whether the owner has told Claude Code not to use this key.
func (c claude) declined(key string) bool {
	rejected, _ := c.state.at("customApiKeyResponses")["rejected"].([]any)
	return slices.Contains(rejected, any(keyMark(key)))
}

// keyMark is how Claude Code remembers an answer about a key.
func keyMark(key string) string { return key[max(0, len(key)-20):] }

func (c claude) install(m model, brief string) (sandbox.Layer, error) {
	env := map[string]string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC":             "1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
		// Its sign-in profiles then lie where they are cleared before each run.
		"ANTHROPIC_CONFIG_DIR": sandbox.Home + "/.claude/anthropic",
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); matches(claudeTuning(), name) && env[name] == "" {
			env[name] = value
		}
	}
	if m.Credential != nil {
		if base := m.base("/v1/messages"); base != anthropicURL {
			env["ANTHROPIC_BASE_URL"] = base
		}
		if variable := m.claudeVariable(); variable != "" {
			env[variable] = m.Credential.Placeholder()
		}
	}
	if err := c.fillHome(m); err != nil {
		return sandbox.Layer{}, err
	}

	managed := table{
		// No settings file of a workspace or a home turns off a hook that is set here.
		"hooks": guardHook(),
		// WebFetch would otherwise ask Anthropic about each host that it visits.
		"skipWebFetchPreflight": true,
		// Claude Code's own sandbox would otherwise cut its commands off from the door.
		"sandbox": table{"network": table{"allowAllUnixSockets": true}},
	}
	permissions := table{}
	if !m.hosts("web_search") {
		permissions["deny"] = []string{"WebSearch"}
	}
	if c.tools {
		permissions["allow"] = []string{"mcp__porta"} // The door does the asking.
	}
	managed["permissions"] = permissions
	mounts, err := readOnlyFiles(map[string]table{"/etc/claude-code/managed-settings.json": managed})
	return sandbox.Layer{Mounts: append(mounts, sandbox.File("/etc/claude-code/CLAUDE.md", []byte(brief))), Env: env}, err
}

// claudeVariable names the variable in which Claude Code gets the placeholder,
// which decides the header that it sends. A login needs none.
func (m model) claudeVariable() string {
	switch {
	case m.login != nil:
		return ""
	case m.source != "":
		return m.source
	case slices.Contains(m.Env, claudeToken):
		return claudeToken
	case slices.Contains(m.Env, anthropicBearer) || strings.EqualFold(m.Header, "Authorization"):
		return anthropicBearer
	}
	return anthropicKey
}

// fillHome fills Claude Code's folder in the private home, and answers the
// questions of a first start.
func (c claude) fillHome(m model) error {
	settings := c.rebuild("settings.json", c.settings, claudeSchema())
	settings["skipDangerousModePermissionPrompt"] = true

	state, _ := schema{known: []string{"theme", "editorMode", "verbose", "autoCompactEnabled"}}.rebuild(c.state, c.redactor.redact)
	if len(c.state.at("mcpServers"))+len(c.state.at("projects", c.place.Root, "mcpServers")) > 0 {
		c.omit("", "the MCP servers in "+claudeState)
	}
	if c.tools {
		state["mcpServers"] = table{"porta": toolServer()}
	}
	state["hasCompletedOnboarding"] = true
	state["projects"] = table{c.place.Root: table{"hasTrustDialogAccepted": true}}
	if m.Credential != nil {
		state["customApiKeyResponses"] = table{"approved": []string{keyMark(m.Credential.Placeholder())}}
	}
	err := errors.Join(
		c.writeTable("settings.json", settings),
		c.writeTable(filepath.Join("..", claudeState), state),
		c.each(".", []string{"*.md", "keybindings.json", "agents", "commands", "output-styles", "rules", "skills", "themes", "workflows"}, c.copy),
	)
	if err != nil || m.login == nil {
		return err
	}
	return c.write(login.ClaudeFile, m.login.PlaceholderFile, 0o600)
}
