//go:build unix

package upstream

import (
	"errors"
	"syscall"
)

const canPeek = true

// quiet reports whether the server has neither closed an idle connection nor written to it.
func quiet(conn syscall.RawConn) (is bool) {
	err := conn.Read(func(fd uintptr) bool {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:]) // Go's sockets never block, and a connection with a byte to read is of no use.
		is = errors.Is(err, syscall.EAGAIN)
		return true
	})
	return err == nil && is
}
