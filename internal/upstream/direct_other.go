//go:build !unix

package upstream

import "syscall"

const canPeek = false

func quiet(syscall.RawConn) bool { return false }
