package sandbox

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A program is classic BPF over struct seccomp_data.
type program []unix.SockFilter

// Offsets in struct seccomp_data. Both supported machines are little-endian.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// filter refuses what namespaces do not confine, and the corners of the kernel
// that ordinary work never needs. Namespaces, mounts and ptrace stay allowed:
// nested sandboxes and debuggers use them, and they reach only the run itself.
func filter(ownerIsRoot bool) program {
	const x32 = 0x40000000
	p := slices.Concat(
		load(archOffset), unless(auditArch, verdict(unix.SECCOMP_RET_KILL_PROCESS)),
		load(numberOffset), ifAny(x32, refuse(unix.ENOSYS)),

		// Typing into a terminal, and loading line disciplines.
		on(unix.SYS_IOCTL, argument(1), ifOneOf(refuse(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD)),
		// Other families, vsock above all, ignore the network namespace or load modules.
		on(unix.SYS_SOCKET, socketRules()),
		on(unix.SYS_SOCKETPAIR, socketRules()),
		// Lowering another process's limits could blind PID 1. Reading them is harmless.
		on(unix.SYS_PRLIMIT64, argument(0), ifOneOf(allow(), 0),
			argument(2), unless(0, refuse(unix.EPERM)), load(argsOffset+2*8+4), unless(0, refuse(unix.EPERM))),

		// Programs fall back from these as on a kernel without them.
		ifOneOf(refuse(unix.ENOSYS),
			unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY),
		ifOneOf(refuse(unix.EPERM),
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
			unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_ACCT,
			unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
			unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_REBOOT),
	)
	if ownerIsRoot {
		p = append(p, rootRules()...)
	}
	return append(p, allow()...)
}

func socketRules() program {
	return slices.Concat(
		argument(0), ifOneOf(allow(), unix.AF_UNIX, unix.AF_INET, unix.AF_INET6),
		unless(unix.AF_NETLINK, refuse(unix.EAFNOSUPPORT)),
		argument(2), ifOneOf(allow(), unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG, unix.NETLINK_KOBJECT_UEVENT),
		refuse(unix.EPROTONOSUPPORT))
}

// rootRules keep a run whose files are root's from leaving one that grants root's
// power to whoever executes it later. A file may still be created with a set-id
// bit, but the kernel clears that as soon as the file is given any content.
func rootRules() program {
	const capabilitiesV2, capabilitiesV3 = 20, 24 // the sizes of security.capability; a filter cannot read its name
	setID := ifAny(unix.S_ISUID|unix.S_ISGID, refuse(unix.EPERM))
	p := slices.Concat(
		on(sysChmod, argument(1), setID),
		on(unix.SYS_FCHMOD, argument(1), setID),
		on(unix.SYS_FCHMODAT, argument(2), setID),
		on(unix.SYS_FCHMODAT2, argument(2), setID),
		ifOneOf(refuse(unix.ENOSYS), unix.SYS_SETXATTRAT), // keeps the size in memory
	)
	for _, number := range []uint32{unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR} {
		p = append(p, on(number, argument(3), ifOneOf(refuse(unix.EOPNOTSUPP), capabilitiesV2, capabilitiesV3))...)
	}
	return p
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of an argument, which is all the kernel reads of an int.
func argument(index uint32) program { return load(argsOffset + 8*index) }

func verdict(action uint32) program   { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func allow() program                  { return verdict(unix.SECCOMP_RET_ALLOW) }
func refuse(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// on judges one system call by rules, and allows it if none gives a verdict.
func on(number uint32, rules ...program) program {
	return ifOneOf(append(slices.Concat(rules...), allow()...), number)
}

func ifOneOf(then program, values ...uint32) (p program) {
	for i, value := range values {
		p = append(p, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(values) - 1 - i)})
	}
	p[len(p)-1].Jf = uint8(len(then))
	return append(p, then...)
}

func unless(value uint32, then program) program {
	return append(program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(then))}}, then...)
}

func ifAny(bits uint32, then program) program {
	return append(program{{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: bits, Jf: uint8(len(then))}}, then...)
}

// installFilter binds this thread and whatever it starts.
func installFilter(ownerIsRoot bool) error {
	if auditArch == 0 {
		return errors.New("runs need an amd64 or arm64 machine")
	}
	p := filter(ownerIsRoot)
	header := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}
