//go:build unix

package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/rogpeppe/go-internal/txtar"

	"porta/internal/hint"
	"porta/internal/workspace"
)

// project is a repository in a scratch home. The commands in these tests are
// only ever read, never run.
type project struct {
	Guard
	dir string
}

func newProject(t *testing.T) project {
	home := filepath.Join(t.TempDir(), "home")
	dir := filepath.Join(home, "project")
	setup := exec.Command("sh", "-ec", `
		mkdir -p "$1/src" "$1/docs" "$HOME/elsewhere"; cd "$1"
		touch main.go Makefile src/inner docs/index.md
		git init -q -b main; git add .
		git -c user.name=Owner -c user.email=owner@example.com commit -qm first
		git branch docs; git pack-refs --all; git branch next.js
		ln -s ../elsewhere outside-link; mkfifo fifo
		echo 1 > init.pid; echo build > inside.list; printf 'build\r\n/etc/passwd\r\n' > outside.list`, "sh", dir)
	setup.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return project{Guard{Env: []string{"HOME=" + home, "TMPDIR=/var/tmp"}, Workspace: workspace.RootOf}, dir}
}

func guardOf(folders []string, env ...string) Guard {
	for name, value := range Variables(folders) {
		env = append(env, name+"="+value)
	}
	return Guard{Env: env}
}

func (p project) check(command string) error {
	event, _ := json.Marshal(map[string]any{"tool_name": "Bash", "cwd": p.dir, "session_id": "S1", "tool_input": map[string]string{"command": command}})
	return p.Hook(strings.NewReader(string(event)))
}

// expect takes "pass", or words that the refusal holds.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	switch {
	case want == "pass":
		if err != nil {
			t.Errorf("%s\n\tshould pass, but: %v", what, err)
		}
	case err == nil || !strings.Contains(err.Error(), want):
		t.Errorf("%s\n\tshould be refused with %q, but: %v", what, want, err)
	case hint.Of(err) == "":
		t.Errorf("%s\n\tis refused with nothing to do instead", what)
	}
}

func TestCommands(t *testing.T) {
	p := newProject(t)
	archive, err := txtar.ParseFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, section := range archive.Files {
		want, isScript := strings.CutSuffix(section.Name, " (script)")
		commands := []string{strings.TrimSuffix(string(section.Data), "\n")}
		if !isScript {
			commands = strings.Split(commands[0], "\n")
		}
		for _, command := range commands {
			expect(t, command, p.check(command), want)
			expect(t, command+" (CRLF)", p.check(strings.ReplaceAll(command+"\n", "\n", "\r\n")), want)
		}
	}
}

func TestFolders(t *testing.T) {
	for _, test := range []struct{ folders, command, want string }{
		{"/srv/app /srv/build", "rm -rf ../build/x", "pass"},
		{"/srv/app", "rm -rf ../build/x", "outside"},
		{"/tmp/app", "rm -rf /tmp/other", "pass"},
		{"/tmp/app", "rm -rf ../other", "outside"},
		{"/tmp/app", "rm -rf /tmp/a*", "outside"},
		{"/tmp/code/app", "rm -rf /tmp/code/other", "outside"},
		{"/srv/app", "rm -rf .git/objects", "not pushed"},
		{"/srv/app", "rm -rf .git/*", "not pushed"},
		{"/srv/app", "rm .git/index.lock", "pass"},
		{"/home", "rm -rf build", "pass"},
		{"/home", "rm -rf ~/Documents", "outside"},
		{"/", "rm -rf /etc", "outside"},
	} {
		folders := strings.Fields(test.folders)
		p := project{guardOf(folders, "HOME=/home/owner"), folders[0]}
		expect(t, test.folders+": "+test.command, p.check(test.command), test.want)
	}
}

func TestEvents(t *testing.T) {
	g := guardOf([]string{"/srv/app"})
	for input, want := range map[string]string{
		`{"tool_name":"Bash","tool_input":{"command":"ls"}}`:                          "pass",
		"\uFEFF" + `{"tool_name":"Bash","tool_input":{"command":"ls"}}` + "\r\n":      "pass",
		`{"tool_name":"apply_patch","tool_input":{"command":"+ git reset --hard ("}}`: "pass",
		`{"tool_name":"Edit","tool_input":{"file_path":"x"}}`:                         "pass",
		`{"tool_input":{"command":"pkill x"}}`:                                        "by name",
		`{"tool_name":"Bash","tool_input":{"command":"pkill x","COMMAND":"ls"}}`:      "by name",
		`{"tool_name":"Bash","tool_input":{"command":"pkill x","command":"ls"}}`:      "hook's input",
		`{"tool_name":"Bash","tool_input":{"command":7}}`:                             "hook's input",
		`{"tool_name":"Bash","tool_input":{"command":null}}`:                          "hook's input",
		`{"tool_name":"Bash"}`:          "hook's input",
		`{"tool_name":"Ba`:              "hook's input",
		`{}`:                            "hook's input",
		`null`:                          "hook's input",
		``:                              "hook's input",
		strings.Repeat(" ", maxInput+1): "over 16 MiB",
	} {
		expect(t, fmt.Sprintf("%.80s", input), g.Hook(strings.NewReader(input)), want)
	}
}

func TestOwnFailuresRefuse(t *testing.T) {
	p := project{guardOf([]string{"/srv/app"}), "/srv/app"}
	expect(t, "no failure", p.check("ls"), "pass")
	expect(t, "a panic", p.Hook(nil), "the guard failed")
	expect(t, "an error", p.Hook(iotest.ErrReader(errors.New("a fault"))), "a fault")
	synctest.Test(t, func(t *testing.T) {
		silent, w := io.Pipe()
		defer w.Close()
		expect(t, "a stall", p.Hook(silent), "no verdict")
	})
}

// TestOwnProcesses stands in for the hook, so its parent stands in for the agent.
func TestOwnProcesses(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("only /proc tells who started a process")
	}
	p := project{guardOf([]string{"/srv/app"}), "/srv/app"}
	// orphan returns a job that has outlived the shell which started it.
	orphan := func(env string) int {
		sh := exec.Command("sh", "-c", "(echo; exec sleep 60 >&- 2>&-) & echo $!")
		sh.Env = []string{env, "PATH=" + os.Getenv("PATH")}
		out, err := sh.Output()
		if err != nil {
			t.Fatal(err)
		}
		pid, err := strconv.Atoi(strings.TrimSpace(string(out)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
		return pid
	}
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	stranger := orphan("CODEX_SESSION_ID=S2")
	kill := func(pid int) error { return p.check(fmt.Sprint("kill ", pid)) }

	expect(t, "a descendant", kill(child.Process.Pid), "pass")
	expect(t, "a job of Codex's", kill(orphan("CODEX_SESSION_ID=S1")), "pass")
	expect(t, "a job of Claude's", kill(orphan("CLAUDE_CODE_SESSION_ID=S1")), "pass")
	expect(t, "another session's job", kill(stranger), "that you started")
	expect(t, "the agent itself", kill(os.Getppid()), "that you started")
	p.Confined = true
	expect(t, "any job in a run", kill(stranger), "pass")
	expect(t, "the agent itself, in a run", kill(os.Getppid()), "that you started")
}

// FuzzHook holds that the guard reaches a verdict of its own on any command.
func FuzzHook(f *testing.F) {
	for _, seed := range []string{"find . -exec", "git -C", "env -S", "sudo", "xargs -I", "kill -s", "a=([1]=) b[0]=; export -x", "printf %", "time", "flock"} {
		f.Add(seed)
	}
	p := project{guardOf([]string{"/srv/app"}), "/srv/app"}
	f.Fuzz(func(t *testing.T, command string) {
		if err := p.check(command); err != nil && strings.Contains(err.Error(), "the guard failed") {
			t.Fatal(err)
		}
	})
}
