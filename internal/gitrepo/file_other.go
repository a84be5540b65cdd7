//go:build !linux

package gitrepo

import "os"

// OpenFile is a plain open on this system, where there is no run to put a symlink in the way.
func OpenFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }

// OpenDir is a plain open on this system.
func OpenDir(path string) (*os.Root, error) { return os.OpenRoot(path) }
