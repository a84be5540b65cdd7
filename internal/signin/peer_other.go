//go:build !linux

package signin

import "net/netip"

// userOf knows of nobody: only Linux tells who holds a socket.
func userOf(_, _ netip.AddrPort) (string, error) { return "", nil }
