//go:build linux

package docs

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/examples/helpbot/isp"
	"porta/test/database"
	"porta/test/model"
	"porta/test/remote"
	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, buildExamples) }

func buildExamples(scratch string) error {
	build := exec.Command("go", "build", "-ldflags=-w", "-o", scratch+"/bin/", "./examples/helpbot/backend", "./examples/helpbot/page")
	build.Dir, build.Stderr = rig.Repository(), os.Stderr
	return build.Run()
}

// goRun stands for go, which has no cache here. It runs what TestMain built from the same source.
const goRun = `#!/bin/sh
[ "$1" = run ] || exit 1
program=$(basename "$2")
shift 2
exec "$program" "$@"
`

// A scene is the machine of a page's reader.
type scene struct {
	*shell

	page  page
	blank []string // pairs: what the page writes, and what it is here
}

// scenes sets up what a page takes for granted. Any other page starts in an empty folder.
var scenes = map[string]func(*scene){
	"README.md":               (*scene).withBranch,
	"README.pt-BR.md":         func(s *scene) { s.must("porta run -- touch notes.txt") },
	"docs/guide-overnight.md": func(s *scene) { s.withAgents("echo done > TODO.md && touch .porta-stop") },
	"docs/guide-assistant.md": func(s *scene) { s.onPath(rig.Need(s, "jq"), rig.Need(s, "curl")) },
	"docs/guide-relay.md": func(s *scene) {
		s.withAgents()
		s.In(s.Home + "/blog").Repo()
	},
	"docs/agents.md": func(s *scene) { s.withAgents() },
	"docs/night.md": func(s *scene) {
		s.withAgents("touch .porta-stop")
		s.Write("PROMPT.md", "Finish.\n")
	},
	"docs/undo.md": func(s *scene) {
		s.withAgents("echo one > notes.txt", "mkdir src && echo two > src/main.go", "echo three | tee -a notes.txt src/main.go")
		s.must("porta run -- codex exec --dangerously-bypass-approvals-and-sandbox Write.")
	},
	"docs/planted.md": func(s *scene) {
		s.must("porta run -- sh -c 'echo export A=1 > .envrc'")
		s.blank = []string{" ID", " " + s.Waiting().ID}
	},
	"docs/git.md":   (*scene).withBranch,
	"docs/walls.md": func(s *scene) { rig.Need(s, "bwrap") },
	"docs/toolchains.md": func(s *scene) {
		s.onPath(rig.Need(s, "initdb", "/usr/lib/postgresql/*/bin/initdb"), rig.Need(s, "chromium"))
		s.Write("index.html", "<h1>Hello</h1>")
	},
	"docs/guard.md": func(s *scene) { s.Write("src/main.go", ""); s.Repo() },
	"docs/door.md": func(s *scene) {
		s.Trust(s.configuration())
		s.Write("notes.txt", "All green.\n")
	},
	"docs/rules.md": func(s *scene) {
		s.withExamples()
		s.must("cd examples/helpbot && porta trust")
	},
	"docs/log.md": func(s *scene) {
		mail, _ := s.MailTool()
		s.Trust(mail)
		s.Porta("call", "send_mail", "to=a@example.org", "subject=Hello", "body=Hello").Exits(1)
		refusal := rig.Decode[struct {
			Trace string `json:"trace_id"`
		}](s.Porta("log", "--json", "--decision", "refuse"))
		s.blank = []string{"4bf92f3577b34da6a3ce929d0e0e4736", refusal.Trace}
	},
	"docs/mcp.md": func(s *scene) {
		backend := httptest.NewServer(isp.New(""))
		s.Cleanup(backend.Close)
		s.Write(".mcp.json", `{"mcpServers": {"isp": {"type": "http", "url": "`+backend.URL+`/mcp"}}}`)
		s.onPath(model.Claude(s).Path)
		s.must("EDITOR=cat")
	},
	"docs/library.md": func(s *scene) {
		s.Trust(s.configuration())
		s.Write("articles/lights.md", "# Lights\n\nA red light means that the line is down.\n")
	},
	"docs/operating.md": func(s *scene) {
		s.Porta("token", "create", "--role", "app", "website").OK()
		s.Write("porta.toml", strings.Replace(s.configuration(), "postgres://porta@db/porta", database.Postgres(s), 1))
	},
	"examples/helpbot/README.md": (*scene).withExamples,
}

func openScene(t *testing.T, p page) *scene {
	w := rig.New(t)
	w.Write(w.Dir+"/bin/go", goRun)
	w.OnPath(w.Dir + "/bin")
	s := &scene{shell: openShell(w), page: p}
	if arrange := scenes[p.name]; arrange != nil {
		arrange(s)
	}
	return s
}

func (s *scene) must(command string) {
	s.Helper()
	s.Must(s.play(step{command: command}))
}

// fill puts the real values in a step.
func (s *scene) fill(st step) step {
	blanks := strings.NewReplacer(s.blank...)
	filled := step{command: blanks.Replace(st.command)}
	for _, line := range st.shown {
		filled.shown = append(filled.shown, blanks.Replace(line))
	}
	return filled
}

// configuration returns the first that the page shows.
func (s *scene) configuration() string {
	return s.page.blocks[slices.IndexFunc(s.page.blocks, func(b block) bool { return b.language == "toml" })].text
}

func (s *scene) onPath(programs ...string) {
	for _, program := range programs {
		s.must("PATH=" + filepath.Dir(program) + ":$PATH")
	}
}

// withAgents gives the reader a repository, both agents, and keys to vendors whose model runs the commands.
func (s *scene) withAgents(commands ...string) {
	s.Repo()
	for _, agent := range []model.Agent{model.Codex(s), model.Claude(s)} {
		s.onPath(agent.Path)
		s.must("export " + agent.KeyVar + "=" + model.Key)
	}
	s.must("export " + strings.Join(model.NewVendors(s, model.New(s, model.Script{Commands: commands})).Env, " "))
}

// withBranch gives the reader two commits to push, of which the first holds what looks like a token.
func (s *scene) withBranch() {
	s.blank = []string{"https://forge.example/acme/shop.git", remote.Local(s.World).AsOrigin().URL}
	s.Write("deploy/env.sh", "#!/bin/sh\nset -e\nTOKEN=ghp_"+"x7Kq2Lm9Zr4Tv8Wb1Nc5Yd3Hf6Js0Pg2Ue9A\n")
	s.must("git switch -c retries && git add -A && git commit -m Deploy && git commit --allow-empty -m Retry")
}

func (s *scene) withExamples() {
	rig.Need(s, "curl")
	s.Must(os.CopyFS(s.Path("examples"), os.DirFS(rig.Repository()+"/examples")))
}
