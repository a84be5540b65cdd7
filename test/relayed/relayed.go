// Package relayed starts the real porta relay in a test, and plays its chat clients.
package relayed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"porta/test/rig"
)

// Relay is a porta relay. Its World is the server's.
type Relay struct {
	*rig.World
	// URL is where it listens, through any restart.
	URL         string
	WorkerToken string

	cmd *exec.Cmd
}

var addresses atomic.Int32

// Address returns a new one on loopback. Its port is below those that the kernel hands out, so it stays free while its server is down.
func Address() string { return fmt.Sprintf("127.0.0.1:%d", 21_000+addresses.Add(1)) }

// Start trusts a [relay] table that ends with the given lines, makes a worker token, and serves until the test ends.
func Start(w *rig.World, lines string) *Relay {
	w.Helper()
	address := Address()
	w.Trust(fmt.Sprintf("[relay]\nlisten = %q\n%s\n", address, lines))
	r := &Relay{World: w, URL: "http://" + address, WorkerToken: w.Porta("token", "create", "--role", "worker", "home").OK().Line()}
	w.Cleanup(func() {
		r.Kill()
		if messages := r.Messages(); strings.Contains(messages, "DATA RACE") || strings.Contains(messages, "panic: ") {
			w.Error(messages)
		} else if w.Failed() {
			w.Log(messages)
		}
	})
	r.Restart()
	return r
}

// Restart starts the relay again, after Stop or Kill.
func (r *Relay) Restart() {
	r.Helper()
	const ready = "porta: the connector's address is "
	stdout, stderr := r.appendTo("relay.out"), r.appendTo("relay.err")
	defer stdout.Close()
	defer stderr.Close()
	starts := strings.Count(r.Messages(), ready)
	r.cmd = r.Command("porta", "relay")
	r.cmd.Stdout, r.cmd.Stderr = stdout, stderr
	r.Must(r.cmd.Start())
	r.Eventually("porta relay listens", func() bool { return strings.Count(r.Messages(), ready) > starts })
}

func (r *Relay) appendTo(name string) *os.File {
	file, err := os.OpenFile(r.Dir+"/"+name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	r.Must(err)
	return file
}

// Messages returns the relay's stderr so far, over all its starts.
func (r *Relay) Messages() string { return r.Read(r.Dir + "/relay.err") }

// AccessLog returns the relay's stdout so far, over all its starts.
func (r *Relay) AccessLog() string { return r.Read(r.Dir + "/relay.out") }

// Process returns the relay's process.
func (r *Relay) Process() *os.Process { return r.cmd.Process }

// Stop asks the relay to end, and returns its exit code.
func (r *Relay) Stop() int { return r.end(syscall.SIGTERM) }

// Kill ends the relay as a crash would.
func (r *Relay) Kill() { r.end(syscall.SIGKILL) }

func (r *Relay) end(signal os.Signal) int {
	if r.cmd.ProcessState == nil {
		_ = r.cmd.Process.Signal(signal) // It may have ended by itself.
		_ = r.cmd.Wait()
	}
	return r.cmd.ProcessState.ExitCode()
}
