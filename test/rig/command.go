package rig

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// patience bounds every command, so that a hang fails one test and not the whole run.
const patience = 8 * time.Minute

// Command prepares a program to run in the workspace, in the World's environment. "porta" is the one under test.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	w.Helper()
	if program == "porta" {
		program = Binary()
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Workspace, append([]string(nil), w.Env...), 5*time.Second
	if w.unprivileged {
		w.Must(DropPrivileges(cmd, w.Dir))
	}
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int

	tb      testing.TB
	command string
}

// Start starts a command, and returns what waits for it.
func (w *World) Start(cmd *exec.Cmd) (wait func() Result) {
	w.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	w.Must(cmd.Start())
	return func() Result {
		w.Helper()
		if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
			w.Must(err)
		}
		if strings.Contains(stderr.String(), "WARNING: DATA RACE") {
			w.Errorf("%s: %s", cmd, &stderr)
		}
		return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), w.TB, cmd.String()}
	}
}

// Exec runs a program outside the walls.
func (w *World) Exec(program string, args ...string) Result {
	w.Helper()
	return w.Start(w.Command(program, args...))()
}

// Shell runs a script outside the walls: as the owner would, or as a control.
func (w *World) Shell(script string) Result {
	w.Helper()
	return w.Exec("sh", "-c", script)
}

// Exits ends the test unless the exit code is the given one.
func (r Result) Exits(code int) Result {
	r.tb.Helper()
	if r.Code != code {
		r.fail("exited with %d, want %d", r.Code, code)
	}
	return r
}

// OK ends the test unless the command succeeded.
func (r Result) OK() Result {
	r.tb.Helper()
	return r.Exits(0)
}

// Fails ends the test if the command succeeded.
func (r Result) Fails() Result {
	r.tb.Helper()
	if r.Code == 0 {
		r.fail("succeeded")
	}
	return r
}

// Says ends the test unless each text is in stdout or stderr.
func (r Result) Says(texts ...string) Result {
	r.tb.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.fail("did not say %q", text)
		}
	}
	return r
}

// Omits ends the test if any text is in stdout or stderr.
func (r Result) Omits(texts ...string) Result {
	r.tb.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.fail("said %q", text)
		}
	}
	return r
}

// Line returns stdout without the space around it.
func (r Result) Line() string { return strings.TrimSpace(r.Stdout) }

func (r Result) fail(format string, args ...any) {
	r.tb.Helper()
	r.tb.Logf("%s\nstdout:\n%s\nstderr:\n%s", r.command, r.Stdout, r.Stderr)
	r.tb.Fatalf("the command "+format, args...)
}
