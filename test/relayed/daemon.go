package relayed

import (
	"os"
	"os/exec"
	"strings"
	"syscall"

	"porta/test/rig"
)

// Daemon is either end, running until the test ends.
type Daemon struct {
	*rig.World

	command, ready string
	cmd            *exec.Cmd
}

// startDaemon starts a porta command, and waits until it says that it is ready.
func startDaemon(w *rig.World, command, ready string) *Daemon {
	w.Helper()
	d := &Daemon{World: w, command: command, ready: ready}
	w.Cleanup(func() {
		d.Kill()
		if messages := d.Messages(); strings.Contains(messages, "DATA RACE") || strings.Contains(messages, "panic: ") {
			w.Error(messages)
		} else if w.Failed() {
			w.Log(messages)
		}
	})
	d.Restart()
	return d
}

// Restart starts it again, after Stop or Kill.
func (d *Daemon) Restart() {
	d.Helper()
	stdout, stderr := d.appendTo(".out"), d.appendTo(".err")
	defer stdout.Close()
	defer stderr.Close()
	starts := strings.Count(d.Messages(), d.ready)
	d.cmd = d.Command("porta", d.command)
	d.cmd.Stdout, d.cmd.Stderr = stdout, stderr
	d.Must(d.cmd.Start())
	d.Eventually("porta "+d.command+" is ready", func() bool { return strings.Count(d.Messages(), d.ready) > starts })
}

func (d *Daemon) file(extension string) string { return d.Dir + "/" + d.command + extension }

func (d *Daemon) appendTo(extension string) *os.File {
	file, err := os.OpenFile(d.file(extension), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	d.Must(err)
	return file
}

// Messages returns its stderr so far, over all its starts.
func (d *Daemon) Messages() string { return d.Read(d.file(".err")) }

// AccessLog returns its stdout so far, over all its starts.
func (d *Daemon) AccessLog() string { return d.Read(d.file(".out")) }

// Process returns its process.
func (d *Daemon) Process() *os.Process { return d.cmd.Process }

// Stop asks it to end, and returns its exit code.
func (d *Daemon) Stop() int { return d.end(syscall.SIGTERM) }

// Kill ends it as a crash would.
func (d *Daemon) Kill() { d.end(syscall.SIGKILL) }

// Wait returns its exit code, once it has ended by itself.
func (d *Daemon) Wait() int { return d.end(syscall.Signal(0)) }

func (d *Daemon) end(signal os.Signal) int {
	if d.cmd.ProcessState == nil {
		_ = d.cmd.Process.Signal(signal) // It may have ended by itself.
		_ = d.cmd.Wait()
	}
	return d.cmd.ProcessState.ExitCode()
}
