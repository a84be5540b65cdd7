package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
)

// processSlack is how far above the ceiling the kernel's limit lies. A refused
// fork leaves no trace, so a flood must get past the ceiling to be named.
const processSlack = 4

// spawn starts the command. Whatever the command is, it leads its own process group.
func spawn(p *plan, user account, thread confinedThread, streams [3]*os.File, tty *os.File) (pid int, err error) {
	if err := os.Chdir(cmp.Or(p.Dir, "/")); err != nil {
		return 0, hint.With(fmt.Errorf("cannot start in that folder: %w", err), "start in a folder that the run can see")
	}
	attr := &syscall.ProcAttr{
		Env:   p.Env,
		Files: []uintptr{streams[0].Fd(), streams[1].Fd(), streams[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	}
	if tty != nil {
		attr.Sys.Foreground, attr.Sys.Ctty = true, int(tty.Fd())
	}
	if user.identity == asStandIn {
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(user.uid), Gid: uint32(user.gid)}
	}
	if err := limitProcesses(0, p.Ceilings.Processes, taskOverhead); err != nil {
		return 0, err
	}
	path, err := lookPath(p.Command[0], p.getenv("PATH"))
	if err != nil {
		return 0, err
	}
	err = thread.call(func() (err error) {
		pid, err = syscall.ForkExec(path, p.Command, attr)
		if errors.Is(err, syscall.ENOEXEC) && isScript(path) { // as a shell does
			pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", path}, p.Command[1:]), attr)
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return &ExecError{Errno: errno}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	// Short of memory, the kernel should pick the command before PID 1 or the owner's programs.
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("500"), 0) // it may have exited

	// The limit counts by user, so PID 1's threads count unless the command is a stand-in.
	room := processSlack
	if user.identity == asOwner {
		room += 2 * readProcess(1).threads
	}
	// If the command has exited, or an outer sandbox forbids this, it keeps the limit it inherited.
	_ = limitProcesses(pid, p.Ceilings.Processes, min(room, taskOverhead/2))
	return pid, nil
}

// limitProcesses lowers RLIMIT_NPROC, which the kernel counts by user namespace.
func limitProcesses(pid, ceiling, room int) error {
	if ceiling == 0 {
		return nil
	}
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &limit)
	if err == nil {
		most := min(limit.Max, uint64(ceiling+room))
		err = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot limit processes: %w", err)
	}
	return nil
}

func lookPath(name, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	errno := syscall.ENOENT
	for _, dir := range filepath.SplitList(path) {
		file := cmp.Or(dir, ".") + "/" + name
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			if info.Mode()&0o111 != 0 {
				return file, nil
			}
			errno = syscall.EACCES
		}
	}
	return "", &ExecError{Errno: errno}
}

// isScript tells text from a binary for another machine.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 80)
	n, _ := file.Read(head)
	return !slices.Contains(head[:n], 0)
}
