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
	"README.md": func(s *scene) {
		s.withBranch()
		s.withAgents()
	},
	"README.pt-BR.md": func(s *scene) {
		s.Repo()
		s.withAgents("touch notes.txt")
	},
	"docs/guide-overnight.md": func(s *scene) {
		s.Repo()
		s.withAgents("echo done > TODO.md && touch .porta-stop")
	},
	"docs/guide-assistant.md": func(s *scene) { s.onPath(rig.Need(s, "jq"), rig.Need(s, "curl")) },
	"docs/guide-relay.md": func(s *scene) {
		s.In(s.Home + "/blog").Repo()
		s.withAgents()
		s.withServer()
	},
	"docs/reference/agents.md": func(s *scene) {
		s.Write("PROMPT.md", "Finish.\n")
		s.Write("src/main.go", "")
		s.Repo()
		s.withAgents("echo >> runs && [ $(wc -l < runs) -lt 3 ] || touch .porta-stop") // The third run is the loop's.
		s.withSystemd()
	},
	"docs/reference/undo.md": func(s *scene) {
		s.Repo()
		s.withAgents("echo one > notes.txt", "mkdir src && echo two > src/main.go", "echo three | tee -a notes.txt src/main.go .envrc")
		s.must("porta run -- codex exec --dangerously-bypass-approvals-and-sandbox Write.")
		s.blank = []string{" ID", " " + s.Waiting().ID}
	},
	"docs/reference/git.md": (*scene).withBranch,
	"docs/reference/sandbox.md": func(s *scene) {
		rig.Need(s, "bwrap")
		s.onPath(rig.Need(s, "initdb", "/usr/lib/postgresql/*/bin/initdb"), rig.Need(s, "chromium"))
		s.Write("index.html", "<h1>Hello</h1>")
	},
	"docs/reference/tools.md": func(s *scene) {
		s.Trust(s.configuration("[tools.send_mail]") + s.configuration("[tools.reboot_router]"))
		s.Write("notes.txt", "All green.\n")
	},
	"docs/reference/log.md": func(s *scene) {
		mail, _ := s.MailTool()
		s.Trust(mail)
		s.Porta("call", "send_mail", "to=a@example.org", "subject=Hello", "body=Hello").Exits(1)
		refusal := rig.Decode[struct {
			Trace string `json:"trace_id"`
		}](s.Porta("log", "--json", "--decision", "refuse"))
		s.blank = []string{"4bf92f3577b34da6a3ce929d0e0e4736", refusal.Trace}
	},
	"docs/reference/mcp.md": func(s *scene) {
		backend := httptest.NewServer(isp.New(""))
		s.Cleanup(backend.Close)
		s.Write(".mcp.json", `{"mcpServers": {"isp": {"type": "http", "url": "`+backend.URL+`/mcp"}}}`)
		s.onPath(model.Claude(s).Path)
		s.must("EDITOR=cat")
	},
	"docs/reference/gateway.md": func(s *scene) {
		s.Trust(s.configuration("[collections.public]"))
		s.Write("articles/lights.md", "# Lights\n\nA red light means that the line is down.\n")
	},
	"docs/reference/operating.md": func(s *scene) {
		s.Porta("token", "create", "--role", "app", "website").OK()
		s.Write("porta.toml", strings.Replace(s.configuration("[serve]"), "postgres://porta@db/porta", database.Postgres(s), 1))
	},
	"examples/helpbot/README.md": func(s *scene) {
		rig.Need(s, "curl")
		rig.Need(s, "/usr/bin/python3")
		s.Must(os.CopyFS(s.Path("examples"), os.DirFS(rig.Repository()+"/examples")))
	},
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
	filled := step{command: s.filled(st.command)}
	for _, line := range st.shown {
		filled.shown = append(filled.shown, s.filled(line))
	}
	return filled
}

func (s *scene) filled(text string) string { return strings.NewReplacer(s.blank...).Replace(text) }

// configuration returns the first on the page that has a table.
func (s *scene) configuration(table string) string {
	return s.page.blocks[slices.IndexFunc(s.page.blocks, func(b block) bool { return strings.Contains(b.text, table) })].text
}

func (s *scene) onPath(programs ...string) {
	for _, program := range programs {
		s.must("PATH=" + filepath.Dir(program) + ":$PATH")
	}
}

// withAgents gives the reader both agents, and keys to vendors whose model runs the commands.
func (s *scene) withAgents(commands ...string) {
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

// withSystemd scripts a service manager that has the reader's variables. scripts/systemd-vm meets the real one.
func (s *scene) withSystemd() {
	s.Write(s.Dir+"/bin/systemctl", "#!/bin/sh\n[ \"$2\" != show-environment ] || env\n")
	s.Write(s.Dir+"/bin/loginctl", "#!/bin/sh\necho Linger=yes\n")
}

// administration stands in for the commands that need root, a service manager or a second machine. They
// are functions, so that the units that they start are the shell's jobs. test/relay runs the real nginx.
const administration = `
useradd() { mkdir -p "${@: -2:1}"; }
sudo() { if [ "$1 $2" = '-iu porta' ]; then env -C $SERVER/var/lib/porta HOME=$SERVER/var/lib/porta "${@:3}"; else "$@"; fi; }
ssh() { "${@:2}"; }
loginctl() { [ "$*" = enable-linger ]; }
systemctl() {
	local unit home
	case $* in
	'reload nginx') grep -q 'server_name relay.example.com;' $SERVER/etc/nginx/conf.d/*.conf; return ;;
	'enable --now '*) unit=$SERVER/etc/systemd/system/$3.service home=$SERVER/var/lib/porta ;;
	'--user enable --now '*) unit=~/.config/systemd/user/$4.service home=~ ;;
	esac
	: > "$unit.log"
	env -C "$(sed -n "s,%h,$home,; s,=/var,=$SERVER/var,; s/^WorkingDirectory=//p" "$unit")" HOME="$home" \
		$(sed -n 's,^ExecStart=/usr/local/bin/,,p' "$unit") > "$unit.log" 2>&1 &
	until grep -E 'serving http|taking tasks from' "$unit.log"; do kill -0 $! || { cat "$unit.log"; return 1; }; sleep 0.02; done
}
`

// withServer gives the reader a server, which is a folder, and whose relay answers on loopback.
func (s *scene) withServer() {
	const relay = "http://127.0.0.1:8421"
	root := s.Dir + "/server"
	s.Write(s.Dir+"/administration", administration)
	s.onPath(rig.Need(s, "curl"))
	s.must("SERVER=" + root + " && . " + s.Dir + "/administration && mkdir -p $SERVER/etc/{systemd/system,nginx/conf.d}")
	s.blank = []string{
		"/etc/", root + "/etc/", "/var/", root + "/var/", "/usr/share/doc/porta", rig.Repository(),
		"https://$NAME", relay, `relay      = "https://relay.example.com`, `relay = "` + relay,
	}
}
