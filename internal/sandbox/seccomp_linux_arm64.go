package sandbox

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_AARCH64
	sysChmod  = unix.SYS_FCHMOD // there is no chmod here, and this takes its mode in the same place
)
