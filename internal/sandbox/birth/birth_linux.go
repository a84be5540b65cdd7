package birth

import (
	"runtime"
	"syscall"
)

// Self is the running program, even if its file has been replaced.
const Self = "/proc/self/exe"

// NewUserNamespace starts a process in a user namespace without copying porta's memory,
// after which every write to it would fault. The price is that ids are mapped only after the exec.
const NewUserNamespace = syscall.CLONE_NEWUSER | syscall.CLONE_VM | syscall.CLONE_VFORK

const namespaces = NewUserNamespace | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
	syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS

// The capabilities that PID 1 keeps, in its own namespaces, through its exec.
const (
	capChown          = 0
	capDACOverride    = 1
	capFOwner         = 3
	capKill           = 5
	capSetGID         = 6
	capSetUID         = 7
	capSetPCap        = 8
	capNetBindService = 10
	capNetAdmin       = 12
	capSysPtrace      = 19
	capSysAdmin       = 21
	capSysResource    = 24
)

// ForRun is under way if this process is porta run, and is otherwise nil.
var ForRun = func() Pending {
	if firstArgument() != "run" {
		return nil
	}
	return Begin()
}()

// firstArgument stands in for os.Args[1].
func firstArgument() string {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var line [syscall.PathMax]byte
	n, _ := syscall.Read(fd, line[:])
	for i, start := 0, 0; i < n; i++ {
		if line[i] == 0 && start > 0 {
			return string(line[start:i])
		} else if line[i] == 0 {
			start = i + 1
		}
	}
	return ""
}

// Begin has a child started, and returns at once.
func Begin() Pending {
	var child Child
	var err error
	started, reaped := make(chan struct{}), make(chan struct{})
	go func() {
		// The parent-death signal fires when this thread ends, so it lives as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		child, err = start()
		child.Reaped = reaped
		if close(started); err == nil {
			<-reaped
		}
	}()
	return func() (Child, error) {
		<-started
		return child, err
	}
}

func start() (Child, error) {
	wire, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Child{}, err
	}
	defer syscall.Close(wire[1])
	var stderr [2]int
	if err := syscall.Pipe2(stderr[:], syscall.O_CLOEXEC); err != nil {
		syscall.Close(wire[0])
		return Child{}, err
	}
	defer syscall.Close(stderr[1])

	const closed = ^uintptr(0)
	pid, err := syscall.ForkExec(Self, []string{Name}, &syscall.ProcAttr{
		Env:   []string{"GOMAXPROCS=1"}, // fewer threads to start, and none that spin
		Files: []uintptr{closed, closed, uintptr(stderr[1]), WireFD: uintptr(wire[1])},
		Sys: &syscall.SysProcAttr{Cloneflags: namespaces, Setsid: true, Pdeathsig: syscall.SIGKILL, AmbientCaps: []uintptr{
			capChown, capDACOverride, capFOwner, capKill, capSetGID, capSetUID, capSetPCap,
			capNetBindService, capNetAdmin, capSysPtrace, capSysAdmin, capSysResource,
		}},
	})
	if err != nil {
		syscall.Close(wire[0])
		syscall.Close(stderr[0])
	}
	return Child{PID: pid, Wire: wire[0], Stderr: stderr[0]}, err
}
