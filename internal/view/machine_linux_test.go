package view

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/internal/config"
	"porta/internal/sandbox"
	"porta/internal/state"
)

// machine is a scratch owner, with a home, a state folder and a repository at ~/work.
type machine struct {
	testing.TB
	home, work string
	state      state.Dir
	toml       string
	command    string
}

func newMachine(tb testing.TB) *machine {
	tb.Helper()
	home, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	m := &machine{TB: tb, home: home, work: filepath.Join(home, "wörk [1]"), command: "true"}
	if m.state, err = state.At(filepath.Join(home, ".local/state/porta")); err != nil {
		tb.Fatal(err)
	}
	for _, name := range []string{"RUSTUP_HOME", "JAVA_HOME", "GOROOT", "MAVEN_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		tb.Setenv(name, "")
	}
	tb.Setenv("HOME", home)
	tb.Setenv("PATH", "/usr/bin:/bin")
	if err := os.Mkdir(m.work, 0o755); err != nil {
		tb.Fatal(err)
	}
	m.sh("git init -q")
	return m
}

// sh runs a script in the workspace. In it, `file` and `program` make each path they are given.
func (m *machine) sh(script string) {
	m.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `file() { for f; do mkdir -p "$(dirname "$f")"; echo "$f" > "$f"; done; }
		program() { file "$@"; chmod +x "$@"; }
		`+script)
	cmd.Dir, cmd.Env = m.work, []string{"HOME=" + m.home, "PATH=/usr/bin:/bin"}
	if out, err := cmd.CombinedOutput(); err != nil {
		m.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (m *machine) config() *config.Config {
	m.Helper()
	c, err := config.Parse([]byte("[sandbox]\n"+m.toml), config.Place{Root: m.work, Base: m.work, Home: m.home})
	if err != nil {
		m.Fatal(err)
	}
	return c
}

func (m *machine) build() *View {
	m.Helper()
	v, err := Build(m.state, m.config(), m.command)
	if err != nil {
		m.Fatal(err)
	}
	return v
}

func (m *machine) refuses(because string) {
	m.Helper()
	if _, err := Build(m.state, m.config(), m.command); err == nil || !strings.Contains(err.Error(), because) {
		m.Errorf("got the error %v, want one that says %q", err, because)
	}
}

// hides builds a view, and checks that it hides exactly the paths in want, which count from the workspace.
func (m *machine) hides(want string) *View {
	m.Helper()
	v := m.build()
	var got []string
	for _, hidden := range v.Hidden {
		if relative, _ := filepath.Rel(m.work, hidden.Path); !inSystem(hidden.Path) {
			got = append(got, relative)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		m.Errorf("hidden: %q\nwant:   %q", got, slices.Sorted(strings.FieldsSeq(want)))
	}
	return v
}

// access returns the kind of the innermost mount over a path that counts from the home.
func (m *machine) access(v *View, path string) (kind sandbox.MountKind, mounted bool) {
	innermost := ""
	for _, mount := range v.Layer.Mounts {
		if beneath([]string{mount.Target}, filepath.Join(m.home, path)) && len(mount.Target) >= len(innermost) {
			innermost, kind = mount.Target, mount.Kind
		}
	}
	return kind, innermost != "" && kind != sandbox.KindHidden
}

func (m *machine) sees(v *View, shown, unseen string) {
	m.Helper()
	for path := range strings.FieldsSeq(shown) {
		if kind, mounted := m.access(v, path); !mounted || kind == sandbox.KindWritable {
			m.Errorf("~/%s is not shown read-only", path)
		}
	}
	for path := range strings.FieldsSeq(unseen) {
		if _, mounted := m.access(v, path); mounted {
			m.Errorf("~/%s is in sight", path)
		}
	}
}
