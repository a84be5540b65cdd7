package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// listenTCP reads a loopback address without net/netip, for package early's sake.
func listenTCP(address string) (*os.File, error) {
	v4, v6 := new(unix.SockaddrInet4), &unix.SockaddrInet6{Addr: [16]byte{15: 1}}
	if _, err := fmt.Sscanf(address, "[::1]:%d", &v6.Port); err == nil {
		return listen(unix.AF_INET6, v6)
	}
	address = strings.Replace(address, "localhost:", "127.0.0.1:", 1)
	if _, err := fmt.Sscanf(address, "%d.%d.%d.%d:%d", &v4.Addr[0], &v4.Addr[1], &v4.Addr[2], &v4.Addr[3], &v4.Port); err != nil {
		return nil, errors.New("it is not a loopback address")
	}
	return listen(unix.AF_INET, v4)
}

func listen(family int, address unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "listener"), cmp.Or(unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN))
}

// openTerminal makes a terminal, and makes it the session's.
func openTerminal(user account) (master, tty *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return nil, nil, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return nil, nil, errno
	}
	err = cmp.Or(unix.Fchown(int(peer), user.uid, user.gid), unix.IoctlSetInt(int(peer), unix.TIOCSCTTY, 0))
	return os.NewFile(uintptr(fd), "terminal"), os.NewFile(peer, "terminal"), err
}
