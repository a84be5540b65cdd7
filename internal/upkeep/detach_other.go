//go:build !linux

package upkeep

import (
	"os"
	"os/exec"
)

func detached(args []string) (*exec.Cmd, error) {
	self, err := os.Executable()
	return exec.Command(self, args...), err
}
