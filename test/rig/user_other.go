//go:build !unix

package rig

import "os/exec"

func dropPrivileges(*exec.Cmd, string) error { return errNeedsLinux }
