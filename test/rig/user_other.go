//go:build !unix

package rig

import "os/exec"

// DropPrivileges needs Linux.
func DropPrivileges(*exec.Cmd, string) error { return errNeedsLinux }
