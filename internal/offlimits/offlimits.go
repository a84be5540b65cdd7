// Package offlimits lets a server mark the addresses at which it takes approvals, so that no run
// is connected to them, whichever workspace, state folder or user the two belong to.
//
// A mark is a socket in Linux's abstract namespace. Like a loopback port, it is seen by
// exactly the processes of one network namespace, and goes with the process that holds it.
package offlimits

import (
	"net"
	"strconv"

	"porta/internal/route"
)

// Port stands for one port at every address of this machine.
func Port(port uint16) route.Addr { return route.Addr{Name: "localhost", Port: port} }

// MarkPort marks the port of an address at which a server listens, or is about to.
func MarkPort(listen string) error {
	_, digits, err := net.SplitHostPort(listen)
	if err != nil {
		return err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return err
	}
	return Mark(Port(uint16(port)))
}
