package upkeep

import (
	"os/exec"
	"syscall"
)

// detached prepares this very program, whatever a run has since put at its path, to outlive its terminal.
func detached(args []string) (*exec.Cmd, error) {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"porta"}, args...), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, nil
}
