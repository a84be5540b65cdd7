package sandbox

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// act plays one part inside a run, or outside as a control, and prints how it went.
func act(part string, args []string) {
	if err := play(part, args); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ok")
}

func play(part string, args []string) error {
	switch part {
	case "dial":
		_, err := net.Dial(args[0], args[1])
		return err
	case "hold":
		megabytes, _ := strconv.Atoi(args[1])
		linger, _ := time.ParseDuration(args[2])
		defer time.Sleep(linger)
		return hold(args[0], megabytes<<20)
	case "keyring":
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
		return err
	case "netfilter":
		_, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER)
		return err
	case "vsock":
		_, err := unix.Socket(unix.AF_VSOCK, -1, 0) // no such type, so none is ever made
		return err
	case "type":
		return unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x') // stdin is /dev/null
	case "bpf":
		return failure0(unix.Syscall(unix.SYS_BPF, ^uintptr(0), 0, 0))
	case "io_uring":
		return failure0(unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0))
	case "limit":
		var limit unix.Rlimit
		return cmp.Or(unix.Getrlimit(unix.RLIMIT_CORE, &limit),
			failure0(unix.Syscall6(unix.SYS_PRLIMIT64, uintptr(os.Getpid()), unix.RLIMIT_CORE, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)))
	case "setuid":
		_, err := unix.Open("setuid", unix.O_CREAT|unix.O_WRONLY, 0o4700)
		return err
	}
	return fmt.Errorf("no part %q", part)
}

func failure0(_, _ uintptr, errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// hold takes up size bytes in the way named, until the process exits.
func hold(way string, size int) error {
	var fd int
	var err error
	switch way {
	case "private", "shared":
		flags := map[string]int{"private": unix.MAP_PRIVATE, "shared": unix.MAP_SHARED}[way]
		pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANONYMOUS)
		for i := 0; i < len(pages); i += 4096 {
			pages[i] = 1
		}
		return err
	case "memfd":
		fd, err = unix.MemfdCreate("held", 0)
	case "deleted":
		fd, err = unix.Open(".", unix.O_TMPFILE|unix.O_RDWR, 0o600)
	}
	return cmp.Or(err, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Fallocate(fd, 0, 0, int64(size)))
}
