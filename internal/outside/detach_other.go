//go:build !linux

package outside

import "os/exec"

// detach leaves the default: only the program itself is killed, and only when the context ends.
func detach(*exec.Cmd) {}
