package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A confinedThread has given up, for good, everything that the command must not
// have. It makes one call, and ends with it.
type confinedThread struct {
	work chan func() error
	done chan error
}

// confineThread returns at once, so that the thread is ready by the time the command is known.
func confineThread(user account, ownerIsRoot bool) confinedThread {
	t := confinedThread{work: make(chan func() error), done: make(chan error)}
	go func() {
		runtime.LockOSThread()
		err := confine(user, ownerIsRoot)
		if work := <-t.work; err == nil {
			err = work()
		}
		t.done <- err
	}()
	return t
}

// call calls f on the thread, unless the thread could not be confined.
func (t confinedThread) call(f func() error) error {
	t.work <- f
	return <-t.done
}

func confine(user account, ownerIsRoot bool) error {
	var keep uint32
	if user.identity == asStandIn { // to become the stand-in, and lost at the exec
		keep = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	}
	if err := cmp.Or(dropCapabilities(keep), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("cannot drop privileges: %w", err)
	}
	if err := scopeSignals(); err != nil {
		return fmt.Errorf("cannot apply Landlock: %w", err)
	}
	if err := installFilter(ownerIsRoot); err != nil {
		return fmt.Errorf("cannot apply the seccomp filter: %w", err)
	}
	return nil
}

// dropCapabilities empties every set of this thread but for keep, which no exec passes on.
func dropCapabilities(keep uint32) error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// scopeSignals keeps the command from signalling PID 1, where the kernel can
// (Linux 6.12). No promise rests on it: a command that kills PID 1 only ends its own run.
func scopeSignals() error {
	const firstWithScopes = 6
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < firstWithScopes {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
