package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"porta/internal/sandbox/birth"
)

// An owner is whom a file belongs to. The zero owner is root.
type owner struct{ uid, gid int }

// A lender id-maps mounts so that the stand-in takes the place of their owner.
type lender struct {
	preparing sync.WaitGroup
	mu        sync.Mutex
	mappings  map[owner]*os.File
}

// lend takes mounts that are not attached yet.
func (l *lender) lend(trees []*os.File) error {
	for _, tree := range trees {
		var st unix.Stat_t
		if err := unix.Fstat(int(tree.Fd()), &st); err != nil {
			return err
		}
		mapping, err := l.mapping(owner{int(st.Uid), int(st.Gid)})
		if err != nil {
			return err
		}
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping.Fd())}
		if err := unix.MountSetattr(int(tree.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
			return err
		}
	}
	return nil
}

// mapping returns a user namespace in which o's files are the stand-in's.
func (l *lender) mapping(o owner) (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if mapping := l.mappings[o]; mapping != nil {
		return mapping, nil
	}
	// A namespace is born with a process. Traced, this one stops before its first instruction.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	holder, err := syscall.ForkExec(birth.Self, []string{birth.Name}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags: birth.NewUserNamespace, Ptrace: true, Pdeathsig: unix.SIGKILL,
	}})
	if err != nil {
		return nil, err
	}
	var mapping *os.File
	if err = writeIDMaps(holder, standingInFor(o.uid), standingInFor(o.gid), "deny"); err == nil {
		mapping, err = os.Open(fmt.Sprintf("/proc/%d/ns/user", holder))
	}
	signalProcess(holder, unix.SIGKILL)
	reap(holder)
	if err != nil {
		return nil, err
	}
	if l.mappings == nil {
		l.mappings = map[owner]*os.File{}
	}
	l.mappings[o] = mapping
	return mapping, nil
}

// standingInFor maps id to the stand-in, and every other to itself.
func standingInFor(id int) []idRange {
	return []idRange{{0, 0, id}, {id, standInID, 1}, {id + 1, id + 1, standInID - id - 1}}
}

func (l *lender) close() {
	l.preparing.Wait()
	for _, mapping := range l.mappings {
		mapping.Close()
	}
	l.mappings = nil
}
