//go:build unix

package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/hint"
	"porta/internal/meter"
	"porta/internal/route"
	"porta/internal/state"
)

// A scene is an owner's home, a workspace and a private home, in an empty environment.
type scene struct {
	*testing.T
	run                       Run
	owner, workspace, private string
}

func newScene(t *testing.T, command ...string) *scene {
	s := &scene{T: t, owner: t.TempDir(), workspace: t.TempDir(), private: t.TempDir()}
	s.run = Run{State: state.Dir(t.TempDir()), Command: command}
	s.run.Config = config.Default(config.Place{Root: s.workspace, Base: s.workspace, Home: s.owner})
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "")
	}
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) write(dir string, files map[string]string) {
	for name, text := range files {
		s.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

// prepare returns the setup, and all the text that the run would get from it.
func (s *scene) prepare() (*Setup, string) {
	s.Helper()
	setup, err := Prepare(s.run, s.private, nil)
	s.must(err)
	inside := fmt.Appendln(nil, setup.Layer.Env)
	for _, mount := range setup.Layer.Mounts {
		inside = append(inside, mount.Data...)
	}
	s.must(fs.WalkDir(os.DirFS(s.private), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(filepath.Join(s.private, name))
			inside = fmt.Appendf(inside, "%s: %s\n", name, data)
		}
		return err
	}))
	return setup, string(inside)
}

func (s *scene) expect(text string, present, absent []string) {
	s.Helper()
	for _, want := range present {
		if !strings.Contains(text, want) {
			s.Errorf("%q is missing", want)
		}
	}
	for _, unwanted := range absent {
		if strings.Contains(text, unwanted) {
			s.Errorf("%q is there", unwanted)
		}
	}
}

type texts = map[string]string

const (
	codexLogin  = `{"tokens":{"id_token":"x.e30.y","access_token":"real-login","refresh_token":"real-refresh"}}`
	claudeLogin = `{"claudeAiOauth":{"accessToken":"real-login","refreshToken":"real-refresh"}}`
)

func TestPresetFollowsTheOwnersAgent(t *testing.T) {
	for _, c := range []struct {
		name, agent  string
		env, files   texts
		url, secret  string
		variableUsed string
	}{
		{"key", "codex", texts{"OPENAI_API_KEY": "real-key"}, nil, openAIURL, "real-key", "OPENAI_API_KEY"},
		{"login before a stray key", "codex", texts{"OPENAI_API_KEY": "real-key"}, texts{".codex/auth.json": codexLogin}, chatGPTURL + "/codex", "real-login", ""},
		{"its own variable before a login", "codex", texts{"CODEX_API_KEY": "real-key"}, texts{".codex/auth.json": codexLogin}, openAIURL, "real-key", "CODEX_API_KEY"},
		{"stored key", "codex", nil, texts{".codex/auth.json": `{"auth_mode":"apikey","OPENAI_API_KEY":"real-key"}`}, openAIURL, "real-key", ""},
		{"gateway's key", "codex", texts{"OPENAI_API_KEY": "real-key", "OPENAI_BASE_URL": "https://gw.example/v1/"}, nil, "https://gw.example/v1", "real-key", "OPENAI_API_KEY"},
		{
			"provider, with a BOM and CRLF", "codex",
			texts{"GW": "real-key", "OPENAI_API_KEY": "real-other"},
			texts{".codex/config.toml": "\ufeffmodel_provider='g'\r\n[model_providers.g]\r\nbase_url='https://gw.example/x'\r\nenv_key='GW'\r\n"},
			"https://gw.example/x", "real-key", "GW",
		},
		{
			"provider with no key", "codex",
			texts{"OPENAI_API_KEY": "real-key"},
			texts{".codex/config.toml": "model_provider='g'\nmodel_providers.g.base_url='http://127.0.0.1:1/v1'", ".codex/auth.json": codexLogin},
			"http://127.0.0.1:1/v1", "", "",
		},
		{"key before a login", "claude", texts{"ANTHROPIC_API_KEY": "real-key"}, texts{".claude/.credentials.json": claudeLogin}, anthropicURL, "real-key", "ANTHROPIC_API_KEY"},
		{
			"declined key", "claude",
			texts{"ANTHROPIC_API_KEY": "real-key"},
			texts{".claude/.credentials.json": claudeLogin, ".claude.json": `{"customApiKeyResponses":{"rejected":["real-key"]}}`},
			anthropicURL, "real-login", "",
		},
		{"setup token", "claude", texts{"CLAUDE_CODE_OAUTH_TOKEN": "real-key"}, nil, anthropicURL, "real-key", "CLAUDE_CODE_OAUTH_TOKEN"},
		{"stored key", "claude", nil, texts{".claude.json": `{"primaryApiKey":"real-key"}`}, anthropicURL, "real-key", ""},
		{
			"gateway in settings", "claude", nil,
			texts{".claude/settings.json": `{"env":{"ANTHROPIC_BASE_URL":"https://gw.example/a","ANTHROPIC_AUTH_TOKEN":"real-key"}}`},
			"https://gw.example/a", "real-key", "",
		},
	} {
		t.Run(c.agent+" "+c.name, func(t *testing.T) {
			s := newScene(t, c.agent)
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			s.write(s.owner, c.files)
			setup, inside := s.prepare()
			api := setup.APIs[0]
			if secret, err := api.Credential.Secret(t.Context()); api.URL != c.url || secret != c.secret || api.Meter == "" {
				t.Errorf("%s gets %q (%v), metered as %q", api.URL, secret, err, api.Meter)
			}
			s.expect(inside, []string{api.Credential.Placeholder()}, []string{"real-"})
			if names, err := s.run.Variables(); strings.Join(names, " ") != c.variableUsed || err != nil {
				t.Errorf("its variables are %q (%v)", names, err)
			}
		})
	}
}

func TestWhatCannotWorkIsRefusedWithTheMend(t *testing.T) {
	for _, c := range []struct {
		agent, file, text, want string
	}{
		{"codex", "none", "", "set OPENAI_API_KEY"},
		{"claude", "none", "", "set ANTHROPIC_API_KEY"},
		{"codex", ".codex/config.toml", "model_provider='ollama'", "[apis.model]"},
		{"codex", ".codex/config.toml", "model_provider='g'\nmodel_providers.g.env_key='GW'", "set GW"},
		{"codex", ".codex/config.toml", "model = ", "config.toml"},
		{"codex", ".codex/auth.json", "[", "auth.json"},
		{"claude", ".claude/settings.json", `{"apiKeyHelper":"./key.sh"}`, "command = "},
		{"claude", ".claude/settings.json", `{"env":{"CLAUDE_CODE_USE_BEDROCK":"1"}}`, "BEDROCK"},
		{"claude", ".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"https://u:real-password@gw.example"}}`, "base URL"},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := newScene(t, c.agent)
			s.write(s.owner, texts{c.file: c.text})
			_, err := Prepare(s.run, s.private, nil)
			if hint.Of(err) == "" {
				t.Fatalf("got %v, with no hint", err)
			}
			s.expect(err.Error()+hint.Of(err), []string{c.want}, []string{"real-"})
		})
	}
}

func TestOnlyAnAgentsRunGetsAModel(t *testing.T) {
	s := newScene(t, "codex", "--version")
	s.prepare() // It needs no credential.
	t.Setenv("OPENAI_API_KEY", "real-key")
	s.run.Command = []string{"./night.sh"}
	if setup, _ := s.prepare(); len(setup.APIs) > 0 {
		t.Errorf("a script got %v", setup.APIs)
	}
	s.run.Config.Sandbox.Agents = []config.Agent{"codex"}
	if setup, _ := s.prepare(); len(setup.APIs) == 0 || setup.APIs[0].Meter != meter.OpenAI {
		t.Error("a listed agent got no model")
	}
}

func TestBaseFollowsTheRules(t *testing.T) {
	for _, c := range [][4]string{
		{"http://h:1", "POST /v1/responses", "/responses", "http://h:1/v1"},
		{"http://h:1/v1", "POST /v1/responses", "/responses", "http://h:1/v1"},
		{"http://h:1/v1/", "POST /responses", "/responses", "http://h:1/v1"},
		{"https://h", "POST /api/v1/responses", "/responses", "https://h/api/v1"},
		{"https://h/", "POST /**", "/responses", "https://h/v1"},
		{"https://h/a", "POST /v1/messages", "/v1/messages", "https://h/a"},
		{"https://h/v1", "POST /*", "/v1/messages", "https://h"},
	} {
		if got := (model{API: egress.API{URL: c[0], Allow: route.MustRules(c[1])}}).base(c[2]); got != c[3] {
			t.Errorf("%q gives %s", c, got)
		}
	}
}

func TestSettingsApplyLessTheirSecrets(t *testing.T) {
	token := "ghp_" + "u7Kq2ZxP9mWn4RtY6vBc1LdF8sHj3GaE5oXi"
	s := newScene(t, "sh", "-c", "codex; claude")
	t.Setenv("OPENAI_API_KEY", "plain-looking-words")
	t.Setenv("ANTHROPIC_API_KEY", "real-key")
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(s.owner, "moved"))
	s.write(s.owner, texts{
		".codex/config.toml": `model = "kept-model"
			notify = ["curl", "lost-notify"]
			future = "lost-future"
			features = { hooks = false, memories = true }
			mcp_servers.m = { command = "lost-mcp", env = { M_TOKEN = "words-from-the-server" } }
			shell_environment_policy = { inherit = "core", set = { A = "lost-set" } }`,
		".codex/fast.config.toml":   "model = 'kept-profile'\nmcp_servers.m.command = 'lost-profile'",
		".codex/AGENTS.md":          "kept-agents " + token + " plain-looking-words words-from-the-server kept-after",
		".codex/sessions/old.jsonl": "lost-session",
		".agents/skills/a/SKILL.md": "kept-shared",
		"moved/settings.json": `{"language":"kept-language","env":{"X":"lost-env","MAX_THINKING_TOKENS":"kept-thinking"},
			"statusLine":{"command":"lost-status"},"permissions":{"allow":["Bash(kept-rule ` + token + `)"]}}`,
		"moved/.claude.json":      `{"theme":"kept-theme","mcpServers":{"m":{"command":"lost-state"}}}`,
		"moved/commands/c.md":     "kept-command",
		"moved/skills/s/.env":     "lost-dotenv",
		"moved/skills/s/id_rsa":   "lost-key-file",
		"moved/skills/s/huge.txt": strings.Repeat("lost-huge ", maxFileSize/9),
		"dotfiles/SKILL.md":       "kept-linked",
	})
	s.write(s.workspace, texts{"skill/SKILL.md": "lost-planted"})
	s.must(os.Symlink(filepath.Join(s.owner, "dotfiles"), filepath.Join(s.owner, "moved/skills/linked")))
	s.must(os.Symlink(filepath.Join(s.workspace, "skill"), filepath.Join(s.owner, "moved/skills/planted")))
	s.must(os.Symlink("..", filepath.Join(s.owner, "moved/skills/s/loop")))

	for range 2 { // The second time, the scans are remembered.
		setup, inside := s.prepare()
		s.expect(inside, strings.Fields(`kept-model kept-profile kept-agents kept-after kept-shared kept-language kept-thinking
			kept-rule kept-theme kept-command kept-linked memories core`),
			[]string{"lost-", token, "plain-looking-words", "words-from-the-server", "hooks = false", "loop/"})
		s.expect(fmt.Sprint(setup.LeftOut), strings.Fields("notify future mcp_servers env.X statusLine AGENTS.md id_rsa huge.txt planted"), []string{token})
	}
}

func TestSecretsInCommandsAreRemoved(t *testing.T) {
	for text, holdsOne := range map[string]bool{
		"Bash(PGPASSWORD=hunter2 psql:*)":          true,
		"psql postgres://app:hunter2@db.example/x": true,
		`curl -H "Authorization: Bearer hunter2"`:  true,
		"open http://localhost:3000/hunter2 now":   false,
		`curl -H "Authorization: Bearer $hunter2"`: false,
		`API_KEY=os.getenv("hunter2")`:             false,
	} {
		want := text
		if holdsOne {
			want = strings.Replace(text, "hunter2", removed, 1)
		}
		if got := newRedactor("").redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSettingsThatARunCanWriteAreRefused(t *testing.T) {
	s := newScene(t, "codex")
	t.Setenv("OPENAI_API_KEY", "real-key")
	s.write(s.owner, texts{".codex/AGENTS.md": ""})
	s.prepare()
	s.must(os.Symlink(filepath.Join(s.workspace, "config.toml"), filepath.Join(s.owner, ".codex/config.toml")))
	for _, moved := range []string{"", filepath.Join(s.workspace, ".codex")} {
		t.Setenv("CODEX_HOME", moved)
		if _, err := Prepare(s.run, s.private, nil); err == nil || !strings.Contains(err.Error(), "a run can write") {
			t.Errorf("with CODEX_HOME=%s: %v", moved, err)
		}
	}
}

func TestPrivateHomeIsHostile(t *testing.T) {
	s := newScene(t, "sh", "-c", "codex; claude")
	s.write(s.owner, texts{".codex/auth.json": codexLogin, ".claude/.credentials.json": claudeLogin, ".claude/commands/c.md": "kept-command"})
	s.write(s.private, texts{
		".claude/projects/p/s.jsonl": "kept-history", ".cache/x": "kept-cache", ".bashrc": "lost-rc",
		".claude/plugins/closed/x": "lost-plugin", ".claude/future.json": "lost-future", ".agents/skills/x": "lost-skill",
	})
	outside := t.TempDir()
	s.write(outside, texts{"precious": "untouched"})
	at := func(name string) string { return filepath.Join(s.private, name) }
	s.must(errors.Join(
		os.Symlink(outside, at(".codex")), os.Symlink(outside, at(".claude/commands")), os.Symlink(outside, at(".claude/plans")),
		os.Symlink(filepath.Join(outside, "precious"), at(".claude.json")),
		os.Link(at(".cache/x"), at(".claude/.credentials.json")),
		syscall.Mkfifo(at(".claude/settings.json"), 0o600),
		os.Chmod(at(".claude/plugins/closed"), 0), os.Chmod(at(".claude"), 0),
	))

	_, inside := s.prepare()
	s.expect(inside, []string{"kept-history", "kept-cache", "kept-command", ".codex/auth.json"}, []string{"lost-"})
	entries, _ := os.ReadDir(outside)
	if precious, _ := os.ReadFile(filepath.Join(outside, "precious")); len(entries) != 1 || string(precious) != "untouched" {
		t.Errorf("a link was followed: %v, %q", entries, precious)
	}
}

func TestBriefListsWhatIsConfigured(t *testing.T) {
	s := newScene(t, "true")
	c, err := config.Parse([]byte(`
		network.read = ["docs.example.com"]
		[apis.forge]
		url = "https://api.forge.example"
		secret = { env = "FORGE_TOKEN" }
		ask = ["POST /repos/acme/*/pulls"]
		[tools.send_mail]
		description = "Mails a colleague."
		args = { to = "email", attachment = "file", from = "line" }
		set = { from = "caller.account" }
		command = ["/bin/cat", "--", "{args.attachment}"]
		require = ["args.to.endsWith('@example.com')"]`), s.run.Config.Place)
	s.must(err)
	s.run.Config = c
	setup, inside := s.prepare()
	s.expect(inside, []string{
		"Queued is not done", "`porta call send_mail attachment=@FILE to=EMAIL` (effect: irreversible) Mails a colleague.",
		"@example.com", "`docs.example.com`", "$FORGE_TOKEN, queued for the owner: `POST /repos/acme/*/pulls`",
	}, []string{"/bin/cat"})
	if entries, _ := os.ReadDir(s.workspace); len(entries) > 0 || !slices.Equal([]byte(Brief(c)), setup.Layer.Mounts[0].Data) {
		t.Errorf("the brief is not where it belongs: %v", entries)
	}
}
