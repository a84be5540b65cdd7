package gitview

import "syscall"

// dropDefaultACL keeps one run from choosing the modes of the next one's files.
func dropDefaultACL(dir string) {
	_ = syscall.Removexattr(dir, "system.posix_acl_default") // There is hardly ever one.
}
