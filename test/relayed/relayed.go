// Package relayed starts the real porta relay in a test, and plays its chat clients.
package relayed

import (
	"fmt"
	"sync/atomic"

	"porta/test/rig"
)

// Relay is a porta relay. Its World is the server's.
type Relay struct {
	*Daemon
	// URL is where it listens, through any restart.
	URL         string
	WorkerToken string
}

var addresses atomic.Int32

// Address returns a new one on loopback. Its port is below those that the kernel hands out, so it stays free while its server is down.
func Address() string { return fmt.Sprintf("127.0.0.1:%d", 21_000+addresses.Add(1)) }

// Start trusts a [relay] table that ends with the given lines, makes a worker token, and serves until the test ends.
func Start(w *rig.World, lines string) *Relay {
	w.Helper()
	address := Address()
	w.Trust(fmt.Sprintf("[relay]\nlisten = %q\n%s\n", address, lines))
	token := w.Porta("token", "create", "--role", "worker", "home").OK().Line()
	return &Relay{Daemon: Serve(w), URL: "http://" + address, WorkerToken: token}
}

// Serve starts the relay of w's own porta.toml.
func Serve(w *rig.World) *Daemon {
	w.Helper()
	return startDaemon(w, "relay", "porta: the connector's address is ")
}
