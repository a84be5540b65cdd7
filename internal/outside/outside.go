// Package outside runs the owner's own programs, such as git, ssh and gpg,
// outside the walls for a run. None is found where the agent can write, has a
// terminal to ask a question on, or outlives its context.
package outside

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"porta/internal/hint"
)

// Reach knows what a run can write. A trusted configuration is one.
type Reach interface {
	// AgentCanWrite reports whether a run could change what an absolute path leads to.
	AgentCanWrite(path string) bool
	// WritablePathIn finds such a path in a command line.
	WritablePathIn(command string) (path string, found bool)
	// SafePath returns the folders of the owner's PATH that no run can write.
	SafePath() []string
	// LookPath finds a program that no run can write.
	LookPath(program string) (string, error)
}

// Command prepares a program to run in the root folder, with the owner's environment.
func Command(ctx context.Context, reach Reach, program string, args ...string) *exec.Cmd {
	path, err := reach.LookPath(program)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Err = hint.With(err, "install %s, outside the workspace", program)
	cmd.Dir = "/"
	cmd.Env = append(slices.DeleteFunc(os.Environ(), dropped),
		"PATH="+strings.Join(reach.SafePath(), string(os.PathListSeparator)),
		"LC_ALL=C", // Messages are read by porta.
		"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
	cmd.WaitDelay = time.Second // A daemon that it starts, such as ssh's master, may keep its output open.
	detach(cmd)
	return cmd
}

// Self prepares this very binary, whatever is at its path by now, to run a command in the same folder and environment.
// When ctx ends it is asked to stop, and is left to.
func Self(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	detach(cmd)
	cmd.Args[0], cmd.Cancel = "porta", func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// dropped holds for a variable that leads to a prompt, or that tells git more than how to connect.
func dropped(variable string) bool {
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(variable, p) })
	}
	return starts("GIT_", "SSH_ASKPASS=", "GPG_TTY=") && !starts("GIT_ASKPASS=", "GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_")
}

// CheckCommand refuses a setting whose command line names something that the agent can write.
func CheckCommand(reach Reach, setting, command string) error {
	path, found := reach.WritablePathIn(command)
	if !found {
		return nil
	}
	return hint.With(fmt.Errorf("%s would run outside the walls, and names %s, which the agent can write", setting, path),
		"the owner can move that out of the workspace")
}

// Tail is a writer that keeps the end of what a program says.
type Tail struct{ text []byte }

const tailSize = 16 << 10

func (t *Tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if over := len(t.text) - tailSize; over > 0 {
		// Whole words only: half of a credential would not be recognised as one.
		over += strings.IndexAny(string(t.text[over:])+"\n", " \r\n")
		t.text = append(t.text[:0], t.text[over:]...)
	}
	return len(p), nil
}

func (t *Tail) String() string { return strings.TrimSpace(string(t.text)) }
