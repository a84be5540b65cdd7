// Package demo tells porta's story with the real binary, in a scratch folder:
// no key, no network, and nothing of the owner's. It checks each thing it shows.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/creack/pty"

	"porta/internal/render"
	"porta/internal/state"
)

// Run plays the demo, and fails if anything does not go as it says.
func Run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "porta-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &stage{ctx: ctx, out: out, dir: dir}
	s.self, s.err = os.Executable()
	s.must(errors.Join(os.Mkdir(s.path("home"), 0o700), os.Mkdir(s.path("project"), 0o700)))
	for i, act := range []struct {
		title string
		play  func(*stage)
	}{
		{"The walls", walls},
		{"The door", door},
		{"The injection lab", injection},
	} {
		s.narrate("== %d. %s", i+1, act.title)
		act.play(s)
	}
	s.narrate("Next, in a project of yours: porta run -- codex, or porta run -- claude")
	return s.err
}

// stage is where the acts play. It keeps the first error, and does nothing after one.
type stage struct {
	ctx  context.Context
	out  io.Writer
	self string
	dir  string
	err  error
}

func (s *stage) path(name string) string { return filepath.Join(s.dir, name) }

func (s *stage) state() state.Dir { return state.Dir(s.path("state/porta")) }

func (s *stage) must(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stage) narrate(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, "\n"+format+"\n", args...)
	}
}

// step is one porta command, and how it must end.
type step struct {
	args   []string
	typed  string // If set, there is a terminal, and this is typed at it.
	exit   int
	says   string
	hidden bool
}

// porta plays a step, and returns its stdout.
func (s *stage) porta(step step) string {
	if s.err != nil {
		return ""
	}
	cmd := s.command(step.args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if step.typed != "" {
		defer s.typeAt(cmd, step.typed)()
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.must(err)
		return ""
	}
	if step.typed != "" {
		stdout.WriteString(step.typed + "\n")
	}
	line, said := "porta "+render.Command(step.args), stdout.String()+stderr.String()
	if code := cmd.ProcessState.ExitCode(); code != step.exit || !strings.Contains(said, step.says) {
		s.must(fmt.Errorf("the demo went wrong: `%s` exited with %d, where %d and %q were expected", line, code, step.exit, step.says))
	}
	if !step.hidden || s.err != nil {
		fmt.Fprintf(s.out, "  $ %s\n", line)
		s.must(render.Quote(s.out, "    ", strings.NewReader(said)))
	}
	return strings.TrimSpace(stdout.String())
}

func (s *stage) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, s.self, args...)
	cmd.Dir = s.path("project")
	cmd.Env = []string{"HOME=" + s.path("home"), "XDG_STATE_HOME=" + s.path("state"), "PATH=/usr/bin:/bin", "TMPDIR=" + os.TempDir()}
	for _, name := range []string{"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} { // They lead to the systemd that enforces ceilings.
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// typeAt gives cmd a terminal at which a line is typed, and returns what closes it.
func (s *stage) typeAt(cmd *exec.Cmd, line string) (done func()) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		s.must(err)
		return func() {}
	}
	go func() { _, _ = io.Copy(io.Discard, keyboard) }() // Stdout has all that the terminal shows.
	_, err = fmt.Fprintln(keyboard, line)
	s.must(err)
	cmd.Stdin = terminal
	return func() { s.must(errors.Join(terminal.Close(), keyboard.Close())) }
}
