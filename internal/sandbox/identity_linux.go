package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// rootsAlias is the command's uid and gid inside a run whose owner is root.
	rootsAlias = 1000
	// standInID is a host id in a range that neither systemd nor shadow hands out.
	standInID = 2_000_000_000
	// overflowID is how an id with no mapping appears.
	overflowID = 65534
)

// An identity says who the command is on the host.
//
// Usually it is the owner. But uid 0 keeps much of its power without any
// capability: it may write sysctls and cgroups, even through the fresh mounts of a
// nested sandbox, and no process limit binds it. So root's command runs as a
// stand-in user, to whom root's mounts are lent by id-mapping them. Where that
// cannot be done the command stays uid 0 on the host, and [view.disarmRoot] applies.
type identity int

const (
	asOwner identity = iota
	asStandIn
)

func bestIdentity() identity {
	if os.Geteuid() == 0 && slices.Equal(strings.Fields(readText("/proc/self/uid_map")), []string{"0", "0", "4294967295"}) {
		return asStandIn
	}
	return asOwner
}

// ownerIsRoot also sees through a user namespace that gives root another number.
func ownerIsRoot() bool {
	var st unix.Stat_t
	uid := os.Geteuid()
	return uid == 0 || unix.Stat("/proc/sys", &st) != nil || int(st.Uid) == uid && uid != overflowID
}

func (id identity) attributes() *syscall.SysProcAttr {
	if id == asStandIn {
		ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: 0, Size: 1}, {ContainerID: rootsAlias, HostID: standInID, Size: 1}}
		return &syscall.SysProcAttr{UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true}
	}
	only := func(host int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: cmp.Or(host, rootsAlias), HostID: host, Size: 1}}
	}
	return &syscall.SysProcAttr{
		UidMappings: only(os.Geteuid()),
		GidMappings: only(os.Getegid()),
		// PID 1 is not root inside, so only these survive its exec.
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
			unix.CAP_DAC_OVERRIDE, unix.CAP_SYS_PTRACE, unix.CAP_SYS_RESOURCE, unix.CAP_KILL,
		},
	}
}

// An account is the command's user, as PID 1 sees it.
type account struct {
	uid, gid int
	identity identity
}

func commandAccount() account {
	if os.Geteuid() == 0 {
		return account{rootsAlias, rootsAlias, asStandIn}
	}
	return account{os.Geteuid(), os.Getegid(), asOwner}
}

// do calls f so that the files it makes belong to the command.
func (a account) do(f func() error) error {
	if a.identity == asOwner {
		return f()
	}
	return onSpareThread(func() error {
		if err := cmp.Or(unix.Setfsgid(a.gid), unix.Setfsuid(a.uid)); err != nil {
			return err
		}
		return f()
	})
}

// onSpareThread calls f on a thread that ends with it, so f may change the
// thread's credentials and filters for good.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

// standInMapping returns a user namespace in which root's files are the stand-in's.
func standInMapping() (*os.File, error) {
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: standInID, Size: 1}, {ContainerID: 1, HostID: 1, Size: standInID - 1}}
	// A namespace is born with a process. Traced, this one stops before its first instruction.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	holder, err := os.StartProcess(self, []string{initName}, &os.ProcAttr{Env: []string{}, Sys: &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, Ptrace: true, Pdeathsig: unix.SIGKILL,
	}})
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = holder.Kill() // cannot fail on an unreaped child
		for state, err := holder.Wait(); err == nil && state.Sys().(syscall.WaitStatus).Stopped(); {
			state, err = holder.Wait()
		}
	}()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Pid))
}

// lend id-maps mounts that are not attached yet.
func lend(trees []*os.File, mapping *os.File) error {
	for _, tree := range trees {
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping.Fd())}
		if err := unix.MountSetattr(int(tree.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
			return err
		}
	}
	return nil
}
