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
// could continue it. Go cannot give a signal its default action back, so this does.
func stopSelf(wholeJob bool) {
	type action struct{ handler, flags, restorer, mask uint64 }
	const byDefault, ignore, maskSize = 0, 1, 8
	swap := func(to action) (from action) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
			uintptr(unsafe.Pointer(&to)), uintptr(unsafe.Pointer(&from)), maskSize, 0, 0)
		return from
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swap(swap(action{handler: ignore}))
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP) // the group holds at least this process
	}
	swap(action{handler: byDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP) // to this thread, so it stops before returning
}
