// Package githelper holds the programs that git starts inside a run to reach a
// remote or to sign a commit. They hold no credential and decide nothing: each
// only carries git's request to the supervisor.
package githelper

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/hint"
	"porta/internal/render"
)

// The paths inside a run at which porta is each of these programs.
const (
	RemotePath = "/usr/local/bin/git-remote-porta"
	LFSPath    = "/run/porta/porta-lfs"
	SignPath   = "/run/porta/porta-sign"
)

// Include returns the setting by which file applies to the git folders that match dir, taken literally, and then glob.
func Include(file, dir, glob string) gitrepo.Entry {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	return gitrepo.Entry{Key: gitrepo.Key("includeif.gitdir:" + literal + glob + ".path"), Value: file}
}

// Program returns the program that porta is when started by the given name. It returns an exit code.
func Program(name string) (program func() int, ok bool) {
	var main func(args []string) error
	switch filepath.Base(name) {
	case filepath.Base(RemotePath):
		main = remoteHelper
	case filepath.Base(LFSPath):
		main = lfsAgent
	case filepath.Base(SignPath):
		main = signer
	default:
		return nil, false
	}
	return func() int {
		if err := main(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, explain(err))
			return 1
		}
		return 0
	}, true
}

func explain(err error) string {
	text := "porta: " + err.Error()
	if next := hint.Of(err); next != "" {
		text += "\nhint: " + next
	}
	return render.Text(text)
}

// open starts a task for the repository in which git started this program.
func open(service gitwire.Service, gitDir, remote, url string) (*gitwire.Conn, error) {
	conn, err := gitwire.Dial(gitwire.GitSocket)
	if err != nil {
		return nil, err
	}
	conn.Notes = os.Stderr
	return conn, gitwire.Send(conn, gitwire.Task{Service: service, GitDir: gitDir, Remote: remote, URL: url})
}

func git(input string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), os.Stderr
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", cmd.Args[1], err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
