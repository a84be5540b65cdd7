package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"porta/internal/sandbox"
)

// again prepares this test binary to run once more, with the same flags.
func again() (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd, err
}

// isolate runs this test binary again as PID 1 of new namespaces.
func isolate(scratch string) (int, error) {
	cmd, err := again()
	if err != nil {
		return 0, err
	}
	cmd.Env = append(os.Environ(), scratchVariable+"="+scratch, "TMPDIR="+scratch)
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		Pdeathsig:  unix.SIGKILL,
	}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	cmd.SysProcAttr = attr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("the tests need namespaces of their own, which this machine refuses (see docs/install.md): %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// runIsolated has PID 1 build the walls and reap orphans, and its child run the tests.
func runIsolated(m *testing.M) (int, error) {
	if os.Getpid() != 1 {
		return m.Run(), nil
	}
	tests, err := again()
	if err != nil {
		return 0, err
	}
	runtime.LockOSThread() // Capabilities belong to a thread.
	// The go command has the tests write their records beside their binary.
	if err := errors.Join(protect(os.Getenv(scratchVariable), filepath.Dir(tests.Path)), sandbox.RaiseLoopback()); err != nil {
		return 0, err
	}
	if err := errors.Join(unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), tests.Start()); err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case pid == tests.Process.Pid && status.Exited():
			return status.ExitStatus(), nil
		case pid == tests.Process.Pid:
			return 0, fmt.Errorf("the tests ended with %v", status.Signal())
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		}
	}
}

// protect makes the machine's files read-only but for the given folders, and hides its sockets.
func protect(writable ...string) error {
	errs := []error{unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")}
	for _, dir := range writable {
		errs = append(errs, unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""))
	}
	errs = append(errs, unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	for _, dir := range append(writable, "/proc", "/dev/pts") {
		errs = append(errs, unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}))
	}
	for _, dir := range []string{"/run", "/dev/shm"} {
		errs = append(errs, unix.Mount("tmpfs", dir, "tmpfs", 0, ""))
	}
	return errors.Join(append(errs, replaceTmp(append(writable, Repository())))...)
}

// replaceTmp gives the tests a /tmp of their own, which Codex's sandbox needs, and carries over the folders to keep.
func replaceTmp(keep []string) error {
	old, err := os.Open("/tmp")
	if err != nil {
		return err
	}
	defer old.Close()
	errs := []error{unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "")}
	for _, dir := range keep {
		if name, ok := strings.CutPrefix(dir, "/tmp/"); ok {
			source := fmt.Sprintf("/proc/self/fd/%d/%s", old.Fd(), name)
			errs = append(errs, os.MkdirAll(dir, 0o755), unix.Mount(source, dir, "", unix.MS_BIND|unix.MS_REC, ""))
		}
	}
	return errors.Join(errs...)
}
