package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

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

// mapIDs says who is who in PID 1's user namespace.
func (id identity) mapIDs(pid int) error {
	if id == asStandIn {
		ids := []idRange{{0, 0, 1}, {rootsAlias, standInID, 1}}
		return writeIDMaps(pid, ids, ids, "allow")
	}
	only := func(host int) []idRange { return []idRange{{cmp.Or(host, rootsAlias), host, 1}} }
	return writeIDMaps(pid, only(os.Geteuid()), only(os.Getegid()), "deny")
}

// An idRange is one line of a user namespace's map.
type idRange struct{ inside, host, size int }

func writeIDMaps(pid int, uids, gids []idRange, setgroups string) error {
	write := func(name string, text []byte) error {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, name), unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		_, err = unix.Write(fd, text)
		return err
	}
	lines := func(ranges []idRange) (text []byte) {
		for _, r := range ranges {
			if r.size > 0 {
				text = fmt.Appendln(text, r.inside, r.host, r.size)
			}
		}
		return text
	}
	return cmp.Or(write("uid_map", lines(uids)), write("setgroups", []byte(setgroups)), write("gid_map", lines(gids)))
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
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmp.Or(unix.Setfsgid(a.gid), unix.Setfsuid(a.uid)); err != nil {
		return err
	}
	// A change of credentials may have made the process dumpable.
	return cmp.Or(f(), unix.Setfsuid(0), unix.Setfsgid(0), becomeOpaque())
}
