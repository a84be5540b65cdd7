// Package hostside is the part of putting up a sandbox that needs package net,
// which package sandbox must not import: see package early.
package hostside

import (
	"errors"
	"net"
	"os"
	"slices"

	"porta/internal/sandbox"
)

// Listeners are bound inside the run, in the order of the spec's TCP and Unix.
type Listeners struct{ TCP, Unix []net.Listener }

// Build is box.Build, with the ceilings handed to systemd where there is one.
// The caller closes the listeners, also after an error.
func Build(box *sandbox.Sandbox, spec sandbox.Spec) (l Listeners, err error) {
	spec.StartScope = startScope
	sockets, err := box.Build(spec)
	listen := func(files []*os.File) (listeners []net.Listener) {
		for _, file := range files {
			listener, failure := net.FileListener(file)
			if err = errors.Join(err, failure, file.Close()); failure == nil {
				listeners = append(listeners, listener)
			}
		}
		return listeners
	}
	l = Listeners{listen(sockets.TCP), listen(sockets.Unix)}
	return l, err
}

// Close closes every listener.
func (l Listeners) Close() {
	for _, listener := range slices.Concat(l.TCP, l.Unix) {
		listener.Close()
	}
}
