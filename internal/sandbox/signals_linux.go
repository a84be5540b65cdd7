package sandbox

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspendKey stands among the signals for a command stopped from its own terminal.
const suspendKey = syscall.Signal(-1)

func (s *Sandbox) forward(signals <-chan os.Signal) {
	for {
		select {
		case <-s.done:
			return
		case sig := <-signals:
			switch sig {
			case unix.SIGWINCH:
				s.stdio.terminal.resize()
			case unix.SIGTSTP:
				s.suspend(false)
			case suspendKey:
				// Without a key pressed, the command would be stopping the owner's job by itself.
				if s.stdio.terminal.justTyped() {
					s.suspend(true)
				}
				s.tell(message{Verb: doContinue})
			default:
				s.forwarded.Store(int32(sig.(syscall.Signal)))
				s.tell(message{Verb: doSignal, Number: int64(sig.(syscall.Signal))})
			}
		}
	}
}

// suspend stops the run and this process, and returns when the owner's shell continues it.
func (s *Sandbox) suspend(wholeJob bool) {
	defer s.Pause()()
	if t := s.stdio.terminal; t != nil {
		defer t.handBack()()
	}
	stopSelf(wholeJob)
}

// stopSelf does what Ctrl-Z would have done, to this process or to its whole job,
// and returns on being continued. Unlike STOP, TSTP is ignored where no shell
// could continue it.
func stopSelf(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swapAction(unix.SIGTSTP, swapAction(unix.SIGTSTP, action{handler: ignored}))
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP) // the group holds at least this process
	}
	swapAction(unix.SIGTSTP, action{handler: byDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP) // to this thread, so it stops before returning
}

// An action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uint64 }

// The handlers that are no code.
const (
	byDefault = 0
	ignored   = 1
)

// swapAction exists because Go cannot give a signal its default action back.
func swapAction(sig syscall.Signal, to action) (from action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(&to)), uintptr(unsafe.Pointer(&from)), unsafe.Sizeof(to.mask), 0, 0)
	return from
}
