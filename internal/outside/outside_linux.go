package outside

import (
	"cmp"
	"errors"
	"io"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// Run runs a Command. Unless memory is 0, it fails rather than take more bytes than that.
func Run(cmd *exec.Cmd, memory uint64) error {
	// Wait gives up on a copy that outlasts the program, and a slow reader must lose nothing.
	stdout := cmp.Or(cmd.Stdout, io.Discard)
	cmd.Stdout = nil
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	// The signal of a parent's death comes when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return err
	}
	if memory > 0 {
		// This fails only if the program has ended, or is already under a lower limit.
		_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memory, Max: memory}, nil)
	}
	if _, err := io.Copy(stdout, output); err != nil {
		_, _ = cmd.Cancel(), cmd.Wait() // The copy's error is the cause of theirs.
		return err
	}
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}
