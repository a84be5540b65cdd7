//go:build !linux

package outside

import (
	"errors"
	"os/exec"
)

func detach(*exec.Cmd) {}

// Run refuses: these programs serve runs, and runs need Linux.
func Run(*exec.Cmd, uint64) error { return errors.New("this needs Linux") }
