//go:build unix

package rig

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const nobody = 65534

// DropPrivileges has cmd run as an ordinary user, and gives that user all of dir, if the tests run as root.
func DropPrivileges(cmd *exec.Cmd, dir string) error {
	if os.Getuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Uid != nobody {
			return os.Lchown(path, nobody, nobody)
		}
		return nil
	})
}
