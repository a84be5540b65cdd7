package view

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/internal/sandbox"
)

func (m *machine) setPath(entries string) {
	m.Setenv("PATH", strings.ReplaceAll(entries, "~", m.home)+":/usr/bin:/bin")
}

func TestShowsToolchainsButNotTheirHomes(t *testing.T) {
	for name, c := range map[string]struct{ make, path, command, shown, unseen, variable string }{
		"nvm": {
			make: `n=.nvm/versions/node/v20; program $n/bin/node $n/lib/node_modules/npm/cli.js; file .nvm/.npmrc
				ln -s ../lib/node_modules/npm/cli.js $n/bin/npm; mkdir $n/etc; echo '//r/:_authToken=1' > $n/etc/npmrc`,
			path:  "~/.nvm/versions/node/v20/bin",
			shown: ".nvm/versions/node/v20/lib/node_modules/npm/cli.js", unseen: ".nvm/.npmrc .nvm/versions/node/v20/etc/npmrc",
		},
		"pyenv": {
			make: "program .pyenv/shims/python .pyenv/libexec/pyenv .pyenv/versions/3/bin/python; file .pyenv/.git/config",
			path: "~/.pyenv/shims", shown: ".pyenv/libexec/pyenv .pyenv/versions/3/bin/python", unseen: ".pyenv/.git/config", variable: "PYENV_ROOT",
		},
		"rustup": {
			make: "program .cargo/bin/rustup .rustup/toolchains/stable/bin/rustc; file .cargo/credentials.toml .cargo/config.toml .rustup/settings.toml",
			path: "~/.cargo/bin", shown: ".cargo/bin/rustup .rustup/toolchains/stable .rustup/settings.toml",
			unseen: ".cargo/credentials.toml .cargo/config.toml", variable: "RUSTUP_HOME",
		},
		"go": {
			make: "program sdk/go/bin/go sdk/go/pkg/tool/link go/bin/gopls; file sdk/go/src/fmt.go go/src/private.go go/pkg/mod/m",
			path: "~/sdk/go/bin:~/go/bin", shown: "sdk/go/src/fmt.go go/bin/gopls", unseen: "go/src/private.go go/pkg/mod/m",
		},
		"sdkman": {
			make: "j=.sdkman/candidates/java; program $j/21/bin/java; file $j/21/conf/net.properties .sdkman/etc/config; ln -s 21 $j/current",
			path: "~/.sdkman/candidates/java/current/bin", shown: ".sdkman/candidates/java/21/conf .sdkman/candidates/java/current", unseen: ".sdkman/etc",
		},
		"mise": {
			make: "m=.local/share/mise; program .local/bin/mise $m/installs/node/20/bin/node; mkdir $m/shims; ln -s ~/.local/bin/mise $m/shims/node; file .config/mise/config.toml",
			path: "~/.local/share/mise/shims", shown: ".local/bin/mise .local/share/mise/installs/node", unseen: ".config/mise/config.toml", variable: "MISE_DATA_DIR",
		},
		"conda": {
			make: "program conda/bin/python; file conda/lib/libz.so conda/conda-meta/history conda/.condarc conda/pkgs/urls.txt",
			path: "~/conda/bin", shown: "conda/lib/libz.so", unseen: "conda/.condarc conda/pkgs conda/conda-meta",
		},
		"pnpm": {
			make: "p=.local/share/pnpm; program $p/pnpm $p/global/5/tool; file $p/store/private",
			path: "~/.local/share/pnpm", shown: ".local/share/pnpm/pnpm .local/share/pnpm/global/5", unseen: ".local/share/pnpm/store",
		},
		"links from ~/.local/bin": {
			make: `u=.local/share/uv; program .local/bin/uv $u/tools/ruff/bin/ruff $u/python/3/bin/python src/tool/run.sh
				file $u/tools/ruff/lib/ruff.py $u/credentials/c .local/share/keyrings/k src/tool/notes .ssh/id .local/bin/.env
				ln -s ~/$u/tools/ruff/bin/ruff ~/src/tool/run.sh ~/.ssh/id ~/.ssh .local/bin`,
			path: "~/.local/bin", shown: ".local/share/uv/tools/ruff/lib .local/share/uv/python/3 src/tool/run.sh", variable: "UV_PYTHON_INSTALL_DIR",
			unseen: ".local/share/uv/credentials .local/share/keyrings src/tool/notes .ssh/id .local/bin/.env .local/state/porta",
		},
		"the home itself": {
			make: "program tool bin/other; file diary lib/diary .config/gh/hosts.yml",
			path: "~:~/bin:~/.config:/", shown: "tool bin/other", unseen: "diary lib/diary .config/gh",
		},
		"the command's packages": {
			make: `n=agents/node_modules; program $n/@openai/codex/bin/codex.js $n/@openai/codex-linux/vendor/codex; file agents/notes
				mkdir $n/.bin; ln -s ../@openai/codex/bin/codex.js $n/.bin/codex`,
			command: "~/agents/node_modules/.bin/codex", shown: "agents/node_modules/@openai/codex-linux/vendor", unseen: "agents/notes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.sh("cd; " + c.make)
			m.sees(m.build(), "", c.shown)
			m.setPath(c.path)
			m.command = strings.ReplaceAll(c.command, "~", m.home)
			v := m.build()
			m.sees(v, c.shown, c.unseen)
			if c.variable != "" && !strings.HasPrefix(v.Layer.Env[c.variable], m.home) {
				t.Errorf("%s is %q", c.variable, v.Layer.Env[c.variable])
			}
		})
	}
}

func TestWhatARunCouldWriteGrantsNothing(t *testing.T) {
	m := newMachine(t)
	m.sh(`program ../private/bin/tool; mkdir -p .venv/bin ../other ../bin; ln -s ~/private/bin/tool .venv/bin; ln -s ~/private/bin bin
		ln -s "$PWD/.venv/bin/tool" ../bin`)
	m.setPath(m.work + "/.venv/bin:" + m.work + "/bin:bin:~/bin")
	m.sh("program ../private/bin/second")
	m.Chdir(m.work)
	for _, m.command = range []string{"tool", "second", "./bin/tool"} {
		v := m.build()
		m.sees(v, "", "private/bin/tool")
		if !slices.Equal(v.Exposed, []string{m.work + "/.venv/bin"}) || !strings.HasPrefix(v.Layer.Env["PATH"], m.work+"/.venv/bin:") {
			t.Errorf("exposed: %q; PATH=%s", v.Exposed, v.Layer.Env["PATH"])
		}
	}

	first := m.work
	m.work = filepath.Join(m.home, "other")
	v := m.build()
	m.sees(v, "", "private/bin/tool")
	if !slices.Contains(v.Ignored, first+"/bin") {
		t.Errorf("ignored: %q", v.Ignored)
	}
	m.sh("rm " + m.state.Join("view.json"))
	m.sees(m.build(), "private/bin/tool", "")
}

func TestFoldersArePinned(t *testing.T) {
	m := newMachine(t)
	accept := func() {
		folders, err := Folders(m.state, m.config())
		if err == nil {
			err = Accept(m.state, m.config(), folders)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	m.sh("file ../public/a ../private/a; ln -s ../public data")
	m.toml = "read = ['data']"
	m.refuses("by the symlink")
	accept()
	m.sees(m.build(), "public/a", "private/a")
	m.sh("ln -sfn ../private data")
	m.refuses("now leads to " + m.home + "/private")
	accept()
	m.sees(m.build(), "private/a", "public/a")
}

func TestRefusedFolders(t *testing.T) {
	m := newMachine(t)
	m.sh("ln -s ~ ../home")
	for toml, because := range map[string]string{
		"write = ['~']":                     "holds your whole home",
		"write = ['../home']":               "holds your whole home",
		"write = ['../..']":                 "holds your whole home",
		"write = ['/usr']":                  "belongs to the system",
		"read = ['/']":                      "whole file system",
		"read = ['/proc/1']":                "belongs to the system",
		"read = ['~/.local/state/porta/x']": "porta's state",
		"read = ['~/absent']":               "does not exist",
	} {
		m.toml = toml
		m.refuses(because)
	}
	m.toml = ""
	for m.work = range map[string]bool{"/": true, m.home: true, filepath.Dir(m.home): true} {
		m.refuses("the workspace would be")
	}
}

func TestWriteFolderSparesStateAndPath(t *testing.T) {
	m := newMachine(t)
	m.sh("program ../.local/bin/tool")
	m.setPath("~/.local/bin")
	m.toml = "write = ['~/.local', '../build']"
	v := m.build()
	m.sees(v, ".local/bin/tool", ".local/state/porta/porta.db")
	for _, want := range []sandbox.Mount{
		sandbox.Writable(m.home+"/.local/state", m.home+"/.local/state"),
		sandbox.Writable(m.home+"/build", m.home+"/build"),
		sandbox.Link(sandbox.Home+"/build", m.home+"/build"),
	} {
		if !slices.ContainsFunc(v.Layer.Mounts, func(got sandbox.Mount) bool { return got.Kind == want.Kind && got.Target == want.Target }) {
			t.Errorf("no mount %+v", want)
		}
	}
}

func TestOnlyHarmlessVariablesPass(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"LANG", "CI", "AWS_SECRET_ACCESS_KEY", "LC_TOKEN", "SSH_AUTH_SOCK", "TZ"} {
		t.Setenv(name, "outer")
	}
	m.toml = "env = ['CI']\nset = { TZ = 'UTC' }"
	env := m.build().Layer.Env
	got := []string{env["LANG"], env["CI"], env["TZ"], env["AWS_SECRET_ACCESS_KEY"] + env["LC_TOKEN"] + env["SSH_AUTH_SOCK"]}
	if !slices.Equal(got, []string{"outer", "outer", "UTC", ""}) {
		t.Errorf("got %v", env)
	}
}
