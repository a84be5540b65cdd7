// Package sandbox runs one command behind walls and under ceilings.
//
// A run has three parties. The supervisor is the calling process, outside the
// walls. PID 1 is the same binary, executed once more in new user, mount, PID,
// network, IPC and UTS namespaces: it builds the view, watches the ceilings and
// dies with the supervisor, taking everything inside with it. The command is its
// child, with no capabilities and under a seccomp filter.
//
//	sandbox.Init()                    // before all else
//	box, err := sandbox.Launch()      // early: PID 1 starts while the caller prepares
//	defer box.Close()
//	listeners, err := box.Build(spec) // the walls stand; nothing runs yet
//	err = box.Start()
//	result, err := box.Wait()
//
// If a wall cannot be put up, the command does not start.
package sandbox

import (
	"io"
	"os"
	"syscall"
	"time"
)

// A Spec describes one run.
type Spec struct {
	Command []string // looked up on the PATH of the run, inside it
	Dir     string
	Layers  []Layer // on top of the system view

	// Loopback addresses (host:port) and socket paths that answer inside the
	// run. The caller accepts their connections; see [Listeners].
	TCP, Unix []string

	Ceilings Ceilings
	// StartScope hands the ceilings to systemd. Package hostside sets it.
	StartScope func(manager string, pid int, memory, tasks int64) error

	// A nil stream is /dev/null. A terminal is replaced by one of the run's own.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Remasked, if set, is told of each target that was replaced from outside
	// during the run and has been covered again.
	Remasked func(target string)
}

// Listeners are sockets that listen inside the run, in the order of [Spec]'s TCP
// and Unix. They are the caller's to close; package hostside makes net.Listeners of them.
type Listeners struct {
	TCP, Unix []*os.File
}

// Ceilings bound a run. Zero lifts one.
type Ceilings struct {
	Time      time.Duration
	Memory    int64 // bytes
	Processes int   // threads count, as they do for the kernel
	Disk      int64 // growth in bytes of every writable mount
	Strict    bool  // refuse to run if memory or processes would only be watched
}

// MemoryOverhead is room for porta itself. A service whose MemoryMax is at most
// this far above the memory ceiling counts as enforcing it.
const MemoryOverhead = 256 << 20

// A Ceiling names one of [Ceilings].
type Ceiling string

// The ceilings.
const (
	Time      Ceiling = "time"
	Memory    Ceiling = "memory"
	Processes Ceiling = "processes"
	Disk      Ceiling = "disk"
)

// A Mode says how a ceiling is kept.
type Mode string

// The modes.
const (
	Enforced Mode = "enforced" // by the kernel
	Watched  Mode = "watched"  // by sampling, so it can be overshot
	Lifted   Mode = "none"
)

// Modes gives the mode of each ceiling.
type Modes struct {
	Time      Mode `json:"time"`
	Memory    Mode `json:"memory"`
	Processes Mode `json:"processes"`
	Disk      Mode `json:"disk"`
}

// Usage is what a run took.
type Usage struct {
	Time      time.Duration
	Memory    int64 // peak
	Processes int   // peak
	Disk      int64 // growth at the end
}

// A Result tells how a run ended. By then nothing of it is left running.
type Result struct {
	Code    int            // the command's exit code, or 128 plus the signal that killed it
	Ceiling Ceiling        // the one that was hit, if any
	Cause   error          // what was given to Stop, if that ended the run
	Signal  syscall.Signal // the last TERM, HUP or INT that was forwarded, if any
	Usage   Usage
	Modes   Modes
}

// An ExecError means that the walls stood but the command could not be executed.
type ExecError struct {
	Command string
	Errno   syscall.Errno
}

func (e *ExecError) Error() string {
	if e.Errno == syscall.ENOENT {
		return e.Command + ": not found inside the run"
	}
	return e.Command + ": " + e.Errno.Error()
}

// Code is the shell's exit code for e: 127 for not found, else 126.
func (e *ExecError) Code() int {
	if e.Errno == syscall.ENOENT {
		return 127
	}
	return 126
}
