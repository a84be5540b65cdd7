package guard

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// agent is the program that called the hook.
type agent struct {
	session  string
	confined bool
}

// started reports whether the agent started the running process pid.
func (a agent) started(pid int) bool {
	ours, theirs := ancestry(os.Getpid()), ancestry(pid)
	switch {
	case len(ours) < 2 || pid == 1 || slices.Contains(ours, pid):
		return false
	case a.confined:
		return true
	}
	// The agent runs its hook directly, or through a shell.
	callers := ours[1:]
	for len(callers) > 1 && isShellCommand(callers[0]) {
		callers = callers[1:]
	}
	return callers[0] != 1 && slices.Contains(theirs, callers[0]) || a.marked(pid)
}

// marked finds a job that outlived its shell, and so its ancestry: both agents
// put the session's id in the environment of the commands they run.
func (a agent) marked(pid int) bool {
	return a.session != "" && slices.ContainsFunc(procList(pid, "environ"), func(variable string) bool {
		return variable == "CODEX_SESSION_ID="+a.session || variable == "CLAUDE_CODE_SESSION_ID="+a.session
	})
}

// ancestry returns pid, its parent, and so on; nothing if pid is not running, or there is no /proc.
func ancestry(pid int) (pids []int) {
	for pid > 0 && !slices.Contains(pids, pid) {
		_, after, found := strings.Cut(procFile(pid, "status"), "\nPPid:\t")
		if !found {
			break
		}
		pids = append(pids, pid)
		parent, _, _ := strings.Cut(after, "\n")
		pid, _ = strconv.Atoi(parent) // 0, which ends the walk, if it is no number
	}
	return pids
}

func isShellCommand(pid int) bool {
	argv := procList(pid, "cmdline")
	return len(argv) > 2 && strings.HasSuffix(argv[0], "sh") && parseLeading(argv[1:], "").has("-c")
}

func procList(pid int, name string) []string { return strings.Split(procFile(pid, name), "\x00") }

// procFile returns "" for a process that is gone, or is another user's.
func procFile(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}
