package offlimits

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"porta/internal/route"
)

func markOf(addr route.Addr) *unix.SockaddrUnix { // A host's name can be longer than a socket's.
	return &unix.SockaddrUnix{Name: fmt.Sprintf("@porta/off-limits/%x", sha256.Sum256([]byte(addr.String())))}
}

func socket() (int, error) { return unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0) }

// Mark marks addr until this process ends. If it is marked already it stays so only while
// that process lives, so a server calls Mark again from time to time.
func Mark(addr route.Addr) error {
	fd, err := socket()
	if err != nil {
		return err
	}
	if err = unix.Bind(fd, markOf(addr)); err == nil {
		return unix.Shutdown(fd, unix.SHUT_RD)
	}
	unix.Close(fd)
	if errors.Is(err, unix.EADDRINUSE) {
		return nil
	}
	return err
}

// Marked reports whether addr is marked, or might be.
func Marked(addr route.Addr) bool {
	fd, err := socket()
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	return !errors.Is(unix.Connect(fd, markOf(addr)), unix.ECONNREFUSED)
}
