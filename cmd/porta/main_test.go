package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestScripts runs the transcripts in testdata. Each starts in $WORK/project,
// with $WORK/home for the owner's home, and has these commands besides testscript's own:
//
//	exits CODE PROGRAM ARG...  like exec, and checks the exit code
//	keep NAME                  sets a variable to the last stdout, trimmed
//	typing LINE ARG...         runs porta at a terminal, where LINE is typed; ! expects failure
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Setenv("HOME", home)
			env.Setenv("PATH", filepath.Dir(rig.Binary())+":/usr/local/bin:/usr/bin:/bin")
			return errors.Join(os.MkdirAll(home, 0o755), os.MkdirAll(env.Cd, 0o755))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "keep": keep, "typing": typing},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

func typing(ts *testscript.TestScript, wantFailure bool, args []string) {
	terminal, done, err := rig.Terminal(args[0])
	ts.Check(err)
	defer done()
	cmd := exec.Command(rig.Binary(), args[1:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"HOME=" + ts.Getenv("HOME"), "PATH=" + ts.Getenv("PATH"), "TMPDIR=" + ts.Getenv("TMPDIR")}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, ts.Stdout(), ts.Stderr()
	if err := cmd.Run(); (err != nil) != wantFailure {
		ts.Fatalf("porta ended with %v", err)
	}
}
