package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"porta/internal/egress"
	"porta/internal/hint"
	"porta/internal/login"
	"porta/internal/meter"
	"porta/internal/sandbox"
)

const (
	openAIURL  = "https://api.openai.com/v1"
	chatGPTURL = "https://chatgpt.com/backend-api"
	codexKey   = "CODEX_API_KEY"
	openAIKey  = "OPENAI_API_KEY"
)

func codexKind() kind {
	return kind{
		name: "codex", dialect: meter.OpenAI,
		programs: []string{"codex", "codex.js", "codex@*", "codex-*-linux-*"},
		keys:     []string{openAIKey, codexKey},
		folder:   ".codex", folderVariable: "CODEX_HOME", beside: []string{".agents"},
		history: []string{"sessions", "archived_sessions", "history.jsonl", "session_index.jsonl", "*.sqlite*", "installation_id", "worktrees"},
		unneeded: func() []egress.API {
			return []egress.API{
				quiet(chatGPTURL, "GET /wham/**", "GET /ps/**", "POST /codex/analytics-events/**"),
				quiet("https://raw.githubusercontent.com/openai/codex/main/announcement_tip.toml", "GET /**"),
			}
		},
		open: openCodex,
	}
}

// codexOnline lists the features that reach for services other than the model,
// or, as the daemon does, copy all of Codex into the home.
func codexOnline() []string {
	return []string{"apps", "plugins", "remote_plugin", "tool_suggest", "image_generation", "daemon_auto_start", "daemon_updates", "in_app_updates"}
}

func codexSchema(m model) schema {
	s := schema{
		known: strings.Fields(`model review_model model_reasoning_* model_verbosity model_context_window model_auto_compact_*
			plan_mode_reasoning_effort service_tier personality instructions developer_instructions compact_prompt
			approval_policy approvals_reviewer sandbox_mode sandbox_workspace_write default_permissions permissions allow_login_shell
			project_doc_* project_root_markers include_* hide_agent_reasoning show_raw_agent_reasoning tool_output_token_limit
			background_terminal_max_timeout file_opener disable_paste_burst suppress_unstable_features_warning
			features history memories notice tui tools/view_image agents/max_* agents/default_* agents/enabled
			shell_environment_policy/inherit shell_environment_policy/exclude shell_environment_policy/include_only`),
		replaced: strings.Fields(`model_provider model_providers *_base_url projects analytics feedback otel windows forced_*
			check_for_update_on_startup *_credentials_store features/*hooks features/web_search* tools/web_search`),
	}
	for _, feature := range codexOnline() {
		s.replaced = append(s.replaced, "features/"+feature)
	}
	if m.hosts("web_search") {
		s.known = append(s.known, "web_search")
	}
	return s
}

type codex struct {
	*transfer
	settings table
}

func openCodex(t *transfer) (agent, error) {
	settings, err := t.read(t.path("config.toml"))
	return codex{t, settings}, err
}

// provider names the provider that the owner's Codex uses.
func (c codex) provider() string {
	profile := c.settings.at("profiles", c.settings.text("profile"))
	return cmp.Or(profile.text("model_provider"), c.settings.text("model_provider"), "openai")
}

// preset chooses as Codex does, and falls back on OPENAI_API_KEY, which Codex
// itself reads only when told to. So a subscriber is not billed for a stray key.
func (c codex) preset() (model, error) {
	name := c.provider()
	provider := c.settings.at("model_providers", name)
	if name != "openai" && provider == nil {
		return model{}, hint.With(fmt.Errorf("porta has no preset for its provider %q", name), describeModel)
	}
	address := cmp.Or(provider.text("base_url"), c.settings.text("openai_base_url"))
	if variable := provider.text("env_key"); variable != "" {
		if os.Getenv(variable) == "" {
			return model{}, hint.With(ErrNoCredential, "set %s, which its provider %q reads", variable, name)
		}
		return withKeyIn(variable, address)
	}
	if provider != nil && provider["requires_openai_auth"] != true {
		return withKey(address, provider.text("experimental_bearer_token"))
	}
	if os.Getenv(codexKey) != "" {
		return withKeyIn(codexKey, address)
	}

	auth, err := c.read(c.path(login.CodexFile))
	if err != nil {
		return model{}, err
	}
	if l, err := login.Codex(c.from); err == nil {
		return c.withLogin(address, l)
	} else if !errors.Is(err, login.ErrNone) {
		return model{}, err
	}
	if key := auth.text(openAIKey); key != "" {
		return withKey(address, key)
	}
	if os.Getenv(openAIKey) != "" {
		return withKeyIn(openAIKey, cmp.Or(address, os.Getenv("OPENAI_BASE_URL")))
	}
	return model{}, hint.With(ErrNoCredential,
		"set %s, or sign in outside porta with `codex login` (into %s, not a keyring)", openAIKey, c.path(login.CodexFile))
}

func withKeyIn(variable, address string) (model, error) {
	m, err := withKey(address, os.Getenv(variable))
	m.source = variable
	return m, err
}

func withKey(address, key string) (model, error) {
	m, err := modelAt(cmp.Or(address, openAIURL), "POST /responses", "POST /responses/compact", "GET /models")
	m.Credential, m.Env = egress.Fixed(key), []string{openAIKey}
	return m, err
}

// withLogin gives the token only to the model's routes and the account check,
// without which Codex starts no turn. The same host keeps the owner's chats.
func (c codex) withLogin(address string, l *login.Login) (model, error) {
	backend := cmp.Or(c.settings.text("chatgpt_base_url"), chatGPTURL)
	m, err := modelAt(cmp.Or(address, strings.TrimSuffix(backend, "/")+"/codex"), "POST /responses", "POST /responses/compact", "GET /models")
	if err != nil {
		return m, err
	}
	account, err := modelAt(backend, "GET /wham/accounts/check", "GET /wham/usage")
	account.Name, account.Credential = "codex-account", l
	m.Credential, m.login, m.account = l, l, &account.API
	return m, err
}

func (c codex) install(m model, brief string) (sandbox.Layer, error) {
	if err := c.fillHome(m); err != nil {
		return sandbox.Layer{}, err
	}
	features := table{}
	for _, feature := range codexOnline() {
		features[feature] = false
	}
	defaults := table{
		"analytics": table{"enabled": false},
		"feedback":  table{"enabled": false},
		"features":  features,
		// Codex's own sandbox would otherwise cut its commands off from the door.
		"sandbox_workspace_write": table{"network_access": true},
	}
	if !m.hosts("web_search") {
		defaults["web_search"] = "disabled"
	}
	if c.tools {
		server := toolServer()
		// The door does the asking, and a slow server is no reason to start without its tools.
		server["default_tools_approval_mode"], server["startup_timeout_sec"], server["tool_timeout_sec"] = "approve", 40, 600
		defaults["mcp_servers"] = table{"porta": server}
	}
	env := map[string]string{}
	if m.Credential != nil {
		// A provider of porta's own never tries a WebSocket, which could not be metered.
		provider := table{"name": "porta", "base_url": m.base("/responses")}
		if m.login != nil {
			provider["name"], provider["requires_openai_auth"] = "OpenAI", true
			defaults["chatgpt_base_url"] = m.account.URL
		} else {
			provider["env_key"], env[codexKey] = codexKey, m.Credential.Placeholder()
		}
		defaults["model_provider"], defaults["model_providers"] = "porta", table{"porta": provider}
	}
	mounts, err := readOnlyFiles(map[string]table{
		"/etc/codex/config.toml": defaults,
		// Hooks set here need no trust, and no later layer turns them off.
		"/etc/codex/requirements.toml": {
			"additional_developer_instructions": brief,
			"check_for_update_on_startup":       false,
			"features":                          table{"hooks": true},
			"hooks":                             guardHook(),
		},
	})
	return sandbox.Layer{Mounts: mounts, Env: env}, err
}

// fillHome fills Codex's folder in the private home.
func (c codex) fillHome(m model) error {
	s := codexSchema(m)
	settings := c.rebuild("config.toml", c.settings, s)
	trust := table{"trust_level": cmp.Or(c.settings.at("projects", c.place.Root).text("trust_level"), "trusted")}
	settings["projects"] = table{c.place.Root: trust, c.dir: trust} // Codex does not look for it in a folder's parents.

	// Profiles and roles are layers of the same settings. One that names another
	// provider keeps the name, so that Codex stops rather than talk to this one.
	s.known = append(s.known, "model_provider", "name", "description", "nickname_candidates")
	s.replaced = slices.DeleteFunc(s.replaced, func(key string) bool { return key == "model_provider" })
	layer := func(name string) error {
		settings, err := c.read(c.path(name))
		if err != nil {
			return err
		}
		if settings.text("model_provider") == c.provider() {
			delete(settings, "model_provider")
		}
		return c.writeTable(name, c.rebuild(name, settings, s))
	}
	err := errors.Join(
		c.writeTable("config.toml", settings),
		c.each(".", []string{"*.config.toml"}, layer),
		c.each("agents", []string{"*.toml"}, layer),
		c.each(".", []string{"*.md", "prompts", "rules", "skills"}, c.copy),
		c.each(".", []string{"hooks.json"}, func(name string) error { c.omit(name, "all of it"); return nil }),
		c.copyBeside(".agents", "skills"),
	)
	if err != nil || m.login == nil {
		return err
	}
	return c.write(login.CodexFile, m.login.PlaceholderFile, 0o600)
}
