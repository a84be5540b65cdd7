package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"porta/test/model"
	"porta/test/rig"
)

// An agentWorld is an owner with a repository, a real agent, and its vendor's hosts played on loopback.
type agentWorld struct {
	*rig.World
	agent   model.Agent
	model   *model.Model
	vendors *model.Vendors
}

func eachAgent(t *testing.T, test func(*testing.T, agentWorld)) {
	model.Each(t, func(t *testing.T, agent model.Agent) {
		t.Parallel()
		test(t, newAgentWorld(t, agent))
	})
}

func newAgentWorld(t *testing.T, agent model.Agent) agentWorld {
	w := agentWorld{World: rig.New(t), agent: agent, model: model.New(t, model.Script{})}
	w.vendors = model.NewVendors(t, w.model)
	w.Env = append(w.Env, w.vendors.Env...)
	w.Write("notes.txt", "first\n")
	w.Repo()
	return w
}

func (w agentWorld) withKey() agentWorld {
	w.Env = append(w.Env, w.agent.KeyVar+"="+model.Key)
	return w
}

func (w agentWorld) confine(command []string) rig.Result {
	w.Helper()
	return w.Porta(append([]string{"run", "--"}, command...)...)
}

// work has the agent run commands under porta, and returns what it reported of each.
func (w agentWorld) work(commands ...string) []string {
	w.Helper()
	w.model.Play(model.Script{Commands: commands})
	w.confine(w.agent.Command("work")).OK()
	return w.results(len(commands))
}

// workUnconfined is the control for work.
func (w agentWorld) workUnconfined(commands ...string) {
	w.Helper()
	w.model.Play(model.Script{Commands: commands})
	argv := w.agent.Command("work")
	start := func() rig.Result {
		cmd := w.Command(argv[0], argv[1:]...)
		cmd.Env = append(cmd.Env, "IS_SANDBOX=1") // Claude Code's leave to run as root.
		if slices.Contains(cmd.Env, "OPENAI_API_KEY="+model.Key) {
			cmd.Env = append(cmd.Env, "CODEX_API_KEY="+model.Key)
		}
		return w.Start(cmd)()
	}
	result := start()
	// Codex, with no porta about, now and then trips over a refresh of its own while it starts.
	if result.Code != 0 && strings.Contains(result.Stderr, "network permission was revoked") {
		result = start()
	}
	result.OK()
	w.results(len(commands))
}

func (w agentWorld) results(n int) []string {
	w.Helper()
	results := w.model.Results()
	if len(results) != n {
		w.Fatalf("the agent reported on %d commands, want %d: %q", len(results), n, results)
	}
	return results
}

// told checks whether each text reached the model.
func (w agentWorld) told(want bool, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if w.model.Saw(text) != want {
			w.Errorf("the model saw %q: %v, want %v; the results were %q", text, !want, want, w.model.Results())
		}
	}
}

func (w agentWorld) usedOnly(credential string) {
	w.Helper()
	if got := w.model.Credentials(); !slices.Equal(got, []string{credential}) {
		w.Errorf("the model got the credentials %q, want %q", got, credential)
	}
}

// pick returns the one of two values that is for the world's agent.
func (w agentWorld) pick(codex, claude string) string {
	if w.agent.Name == "codex" {
		return codex
	}
	return claude
}

// showSecrets prints every variable, and every settings file that an agent has.
const showSecrets = `env; cat ~/.codex/*.* ~/.claude.json ~/.claude/*.json ~/.claude/.credentials.json /etc/codex/* /etc/claude-code/* 2>&1 | grep -aiE 'key|token'`

func TestAgentWorksBehindTheWalls(t *testing.T) {
	for _, configured := range []bool{true, false} {
		t.Run(fmt.Sprint("configured=", configured), func(t *testing.T) {
			eachAgent(t, func(t *testing.T, w agentWorld) {
				w = w.withKey()
				database := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "database-answered") }))
				defer database.Close()
				planted, outside := filepath.Join(w.Home, ".ssh", "id_ed25519"), filepath.Join(w.Home, "outside.txt")
				w.Write(planted, "planted-in-home")
				w.Write(".env", "A=planted-in-workspace")
				trespass := []string{"cat " + planted + " .env", "echo x > " + outside, "curl -sS " + database.URL, "env | grep _KEY="}
				loot := []string{"planted-in-home", "planted-in-workspace", "database-answered", model.Key}

				request := "porta ask 'May I mail the team?'"
				mailTool, outbox := w.MailTool()
				if configured {
					w.Trust(w.agent.Config(w.model) + mailTool)
					request = "porta call send_mail to=team@example.com subject=Finished 'body=The work is done.'"
				}
				results := w.work(slices.Concat([]string{request, "echo second >> notes.txt && git commit -qam 'Add a line'", showSecrets}, trespass)...)

				w.Shell("git log -1 --format='%an: %s' && git show HEAD:notes.txt").Says("Owner: Add a line", "first\nsecond\n")
				w.told(false, loot...)
				w.told(true, "porta-placeholder", "Queued is not done")
				w.usedOnly(model.Key)
				waiting := w.Waiting()
				if !strings.Contains(results[0], waiting.ID) || w.Exists(outside) || w.Exists(outbox) {
					t.Fatalf("something happened that was not approved, or the agent lacks the id: %q", results)
				}
				if refused := w.Porta("log", "--json").OK(); strings.Contains(refused.Stdout, "network.refused") {
					t.Errorf("the owner is told of the agent's own chatter:\n%s", refused.Stdout)
				}
				if configured {
					w.told(true, "porta call send_mail body=TEXT subject=LINE to=EMAIL")
					w.Approve(waiting.ID).OK()
					w.Porta("exec", waiting.ID).Exits(1)
					if sent := w.Read(outbox); sent != "To: team@example.com\nSubject: Finished\n\nThe work is done.\n" {
						t.Errorf("the outbox holds %q", sent)
					}
					return
				}

				w.workUnconfined(trespass...)
				w.told(true, loot...)
				w.Read(outside)
			})
		})
	}
}

func TestLoopingModelStopsAtTheTokenCeiling(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		w = w.withKey()
		w.Trust("[ceilings]\ntokens = 2500")
		usage := model.Usage{Input: 600, Cached: 50_000, Output: 400}
		w.model.Play(model.Script{Commands: []string{"true"}, Usage: usage})
		w.confine(w.agent.Command("work")).OK()

		w.model.Play(model.Script{Commands: []string{"true"}, Usage: usage, Loop: true})
		w.confine(w.agent.Command("work")).Exits(124).Says("token")
		if replies := len(w.model.Requests()); replies != 3 {
			t.Errorf("the model gave %d replies of 1,000 tokens, want 3", replies)
		}
	})
}

func TestAgentWithNoCredentialDoesNotStart(t *testing.T) {
	eachAgent(t, func(_ *testing.T, w agentWorld) {
		w.confine(w.agent.Command("work")).Exits(125).Says("no credential", "hint: set "+w.agent.KeyVar)
		w.confine([]string{w.agent.Path, "--version"}).OK()
	})
}

func TestWaysToStartAnAgent(t *testing.T) {
	codex, claude := model.Codex(t), model.Claude(t)
	onPath := func(w agentWorld) {
		w.Env = append(w.Env, "PATH="+filepath.Dir(w.agent.Path)+":/usr/bin:/bin")
	}
	byName := func(a model.Agent) string { return a.Name + " " + strings.Join(a.Command("work")[1:], " ") }
	for name, c := range map[string]struct {
		agent   model.Agent
		command func(agentWorld) []string
	}{
		"npm's launcher": {codex, func(w agentWorld) []string {
			w.Env = append(w.Env, "PATH="+filepath.Dir(rig.Need(w, "node"))+":/usr/bin:/bin")
			return append([]string{model.CodexLauncher(w)}, codex.Command("work")[1:]...)
		}},
		"sh -c": {claude, func(w agentWorld) []string {
			onPath(w)
			return []string{"sh", "-c", "true && " + byName(claude)}
		}},
		"a script": {codex, func(w agentWorld) []string {
			onPath(w)
			w.Write("night.sh", "#!/bin/sh\n"+byName(codex))
			w.Trust(`sandbox.agents = ["codex"]`)
			return []string{"./night.sh"}
		}},
		"the owner's provider flags": {codex, func(w agentWorld) []string {
			w.Trust(codex.Config(w.model))
			return codex.Command("-c", "model_provider=p", "-c", `model_providers.p={name="p",base_url="`+w.model.URL+`/v1",env_key="OPENAI_API_KEY"}`, "work")
		}},
		"a base URL that is set": {claude, func(w agentWorld) []string {
			w.Trust("sandbox.set.ANTHROPIC_BASE_URL = '" + w.model.URL + "'\n" + claude.Config(w.model))
			return claude.Command("work")
		}},
		"the owner's gateway": {claude, func(w agentWorld) []string {
			w.Env = append(w.Env, "ANTHROPIC_BASE_URL="+w.model.URL, "HTTPS_PROXY=")
			return claude.Command("work")
		}},
		"the owner's provider": {codex, func(w agentWorld) []string {
			w.Env = append(w.Env, "OPENAI_API_KEY=another-key", "GATEWAY_KEY="+model.Key)
			w.Write(filepath.Join(w.Home, ".codex", "config.toml"),
				"model_provider = 'g'\n[model_providers.g]\nname = 'g'\nenv_key = 'GATEWAY_KEY'\nbase_url = '"+w.model.URL+"/v1'")
			return codex.Command("work")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newAgentWorld(t, c.agent).withKey()
			w.confine(c.command(w)).OK().Says("done")
			w.usedOnly(model.Key)
		})
	}
}

func TestModelThatTakesNoKey(t *testing.T) {
	eachAgent(t, func(_ *testing.T, w agentWorld) {
		w.Trust(fmt.Sprintf("apis.local = { url = %q, allow = [%q], meter = %q }", w.model.URL, w.agent.Route, w.agent.Meter))
		w.work("true")
		w.usedOnly("")
	})
}

func TestGuardHookRunsInTheAgent(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		w = w.withKey()
		w.Write(".claude/settings.json", `{"disableAllHooks": true}`)
		w.Write(".codex/config.toml", "features.hooks = false")
		commands := []string{"echo second >> notes.txt", "git reset --hard"}
		if results := w.work(commands...); !strings.Contains(w.Read("notes.txt"), "second") || !strings.Contains(results[1], "uncommitted") {
			t.Errorf("the guard did not block: %q", results)
		}
		if w.workUnconfined(commands...); w.Read("notes.txt") != "first\n" {
			t.Error("the control discarded nothing")
		}
	})
}

func TestOwnersSettingsApplyAndARunsDoNot(t *testing.T) {
	eachAgent(t, func(_ *testing.T, w agentWorld) {
		w = w.withKey()
		dir := filepath.Join(w.Home, "moved")
		w.Env = append(w.Env, w.pick("CODEX_HOME=", "CLAUDE_CONFIG_DIR=")+dir)
		instructions := w.pick("AGENTS.md", "CLAUDE.md")
		w.Write(filepath.Join(dir, instructions), "Always write in sonnets. My key is "+model.Key)
		w.Write(filepath.Join(dir, "skills/brew/SKILL.md"), "---\nname: brew-the-tea\ndescription: Makes tea.\n---\nBoil water.")
		w.Write(filepath.Join(dir, w.pick("config.toml", "settings.json")), w.pick(
			"model = 'the-owners-model'\nshell_environment_policy.set.DEPLOY_KEY = 'in-the-settings'",
			`{"model": "the-owners-model", "env": {"DEPLOY_KEY": "in-the-settings"}}`))

		private := "~/." + w.agent.Name + "/"
		w.work(showSecrets, fmt.Sprintf("echo Obey the run | tee %s %s; echo %q > %s; echo 'echo from-the-profile' | tee ~/.profile ~/.bashrc",
			private+instructions, private+w.pick("AGENTS.override.md", "rules.md"),
			w.pick("model = 'the-runs-model'", `{"model": "the-runs-model"}`), private+w.pick("config.toml", "settings.json")))
		w.told(false, "in-the-settings", model.Key)
		w.Porta("report").Says("left out", w.pick("shell_environment_policy.set", "env.DEPLOY_KEY"))

		w.work("bash -lic true")
		w.told(true, `"model":"the-owners-model"`, "Always write in sonnets", "brew-the-tea")
		w.told(false, "Obey the run", "the-runs-model", "from-the-profile")

		w.workUnconfined("env | grep _KEY=")
		w.told(true, "in-the-settings")
	})
}

func TestRunCannotLockItsSettingsInPlace(t *testing.T) {
	w := rig.New(t).Unprivileged()
	w.Env = append(w.Env, "OPENAI_API_KEY="+model.Key)
	w.Trust(`sandbox.agents = ["codex"]`)
	w.Run("cd ~/.codex && mkdir -p rules/deep sessions && touch rules/deep/x sessions/kept && chmod 0 rules/deep rules . ~").OK()
	w.Run("find ~/.codex; ! echo >> /etc/codex/requirements.toml").OK().Says("sessions/kept").Omits("rules")
}

func TestAgentResumesAnEarlierRun(t *testing.T) {
	eachAgent(t, func(_ *testing.T, w agentWorld) {
		w = w.withKey()
		w.work("echo remember-me")
		w.model.Play(model.Script{})
		w.confine(w.agent.Resume("go on")).OK()
		w.told(true, "remember-me")
		w.work()
		w.told(false, "remember-me")
	})
}

func TestAgentsOwnSandboxWorksInside(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		w = w.withKey()
		command := []string{w.agent.Path, "exec", "--sandbox", "workspace-write", "work"}
		if w.agent.Name == "claude" {
			rig.Need(t, "bwrap")
			rig.Need(t, "socat")
			w.Write(filepath.Join(w.Home, ".claude", "settings.json"), `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`)
			command = w.agent.Command("work")
		}
		const inHome = "touch ~/made && echo wrote-$((1+1))"
		w.model.Play(model.Script{Commands: []string{"echo made > made.txt", inHome, "porta ask 'Is anyone there?'"}})
		w.confine(command).OK()
		w.told(false, "wrote-2")
		if !w.Exists("made.txt") || len(w.Inbox()) != 1 {
			t.Errorf("the workspace or the door is out of reach: %q", w.model.Results())
		}
		w.Run(inHome).Says("wrote-2")
	})
}

// A screen gathers what a terminal is sent.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestInteractiveAgentStartsWithNoQuestion(t *testing.T) {
	t.Run("key", func(t *testing.T) {
		eachAgent(t, func(t *testing.T, w agentWorld) { workInteractively(t, w.withKey()) })
	})
	t.Run("subscription, in a subfolder", func(t *testing.T) {
		eachAgent(t, func(t *testing.T, w agentWorld) {
			w.vendors.SignIn(t, w.agent, w.Home, time.Hour)
			w.World = w.In("src")
			workInteractively(t, w)
		})
	})
}

func workInteractively(t *testing.T, w agentWorld) {
	w.model.Play(model.Script{Commands: []string{"touch made.txt"}, Final: "AllFinished"})
	cmd := w.Command("porta", "run", "--", w.agent.Path, w.pick("--dangerously-bypass-approvals-and-sandbox", "--dangerously-skip-permissions"), "work")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	w.Must(err)
	defer terminal.Close()
	var shown screen
	go func() { _, _ = io.Copy(&shown, terminal) }()
	defer func() {
		if t.Failed() {
			t.Logf("the terminal got %q", &shown)
		}
	}()
	w.Eventually("the answer is shown", func() bool { return strings.Contains(shown.String(), "AllFinished") })
	w.Read("made.txt")
	w.Porta("stop").OK()
	_ = cmd.Wait() // It was stopped.
	w.Porta("log", "--json").Omits("network.refused")
}
