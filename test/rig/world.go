package rig

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// World is one owner's machine: a home with a workspace in it, and a cleared environment.
type World struct {
	testing.TB
	// Dir holds Home, and is a place outside it for servers and outboxes.
	Dir       string
	Home      string
	Workspace string
	// Env is the whole environment of every command. A later entry wins.
	Env []string

	unprivileged bool
}

// New makes a World whose workspace is an empty folder.
func New(tb testing.TB) *World {
	tb.Helper()
	scratch := os.Getenv(scratchVariable)
	if scratch == "" {
		tb.Fatal("the package's TestMain must call rig.Main")
	}
	dir, err := os.MkdirTemp(scratch, "") //nolint:usetesting // The path must be short, since it will hold sockets.
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { removeScratch(dir) })
	w := &World{TB: tb, Dir: dir, Home: filepath.Join(dir, "home"), Workspace: filepath.Join(dir, "home", "project")}
	w.Must(os.MkdirAll(w.Workspace, 0o755))
	w.Must(os.Mkdir(filepath.Join(dir, "tmp"), 0o755))
	w.Env = []string{
		"HOME=" + w.Home, "TMPDIR=" + filepath.Join(dir, "tmp"), "LANG=C.UTF-8", "TERM=xterm",
		"PATH=" + filepath.Dir(Binary()) + ":/usr/local/bin:/usr/bin:/bin",
	}
	w.Write(filepath.Join(w.Home, ".gitconfig"), "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
	return w
}

// In returns the same machine with dir for its workspace.
func (w *World) In(dir string) *World {
	other := *w
	other.Workspace = w.Path(dir)
	other.Env = append([]string(nil), w.Env...)
	w.Must(os.MkdirAll(other.Workspace, 0o755))
	return &other
}

// Unprivileged has an ordinary user own the World and run its commands, if the tests run as root.
func (w *World) Unprivileged() *World {
	w.unprivileged = true
	return w
}

// State returns porta's state folder.
func (w *World) State() string { return filepath.Join(w.Home, ".local", "state", "porta") }

// Path returns path, taking a relative one from the workspace.
func (w *World) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Workspace, path)
}

// Must ends the test if err is not nil.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// AmendConfig is applied to each porta.toml that a test writes.
var AmendConfig = func(_ *World, toml string) string { return toml }

// Write makes a file and its folders. It is executable if it starts with "#!".
func (w *World) Write(path, content string) {
	w.Helper()
	if path == "porta.toml" {
		content = AmendConfig(w, content)
	}
	mode := os.FileMode(0o644)
	if len(content) > 2 && content[:2] == "#!" {
		mode = 0o755
	}
	w.Must(os.MkdirAll(filepath.Dir(w.Path(path)), 0o755))
	w.Must(os.WriteFile(w.Path(path), []byte(content), mode))
}

// Read returns a file's content, which must exist.
func (w *World) Read(path string) string {
	w.Helper()
	content, err := os.ReadFile(w.Path(path))
	w.Must(err)
	return string(content)
}

// Exists reports whether anything is at path.
func (w *World) Exists(path string) bool {
	_, err := os.Lstat(w.Path(path))
	return err == nil
}

// Repo makes the workspace a git repository, with what it holds as the first commit.
func (w *World) Repo() *World {
	w.Helper()
	w.Shell("git init -q && git add -A && git commit -q --allow-empty -m 'First commit'").OK()
	return w
}

// Eventually waits until something holds, for as long as a busy machine could need.
func (w *World) Eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}
