package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
)

// A mask is a mount over one of the owner's files. The kernel drops it when the
// file is replaced from outside, as editors do on saving.
type mask struct {
	kind   MountKind
	item   string   // in the stock, for a file or link
	dir    *os.File // the folder that holds the target, wherever it moves
	target string
}

// masks puts dropped masks back.
type masks struct {
	stock   int
	inotify int
	byEntry map[entry][]*mask // several, if a folder is mounted twice
	last    *mask
}

// An entry is a name in a watched folder.
type entry struct {
	watch int32
	name  string
}

// watch must be called before m is mounted, so that no replacement is missed. It opens m's folder.
func (ms *masks) watch(m *mask) (err error) {
	if parent := filepath.Dir(m.target); ms.last != nil && filepath.Dir(ms.last.target) == parent {
		m.dir = ms.last.dir
	} else if m.dir, err = pin(runTree, parent); err != nil {
		return err
	}
	if ms.byEntry == nil {
		ms.byEntry = map[entry][]*mask{}
		ms.inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	var watch int
	if err == nil {
		watch, err = unix.InotifyAddWatch(ms.inotify, fmt.Sprintf("%s/proc/self/fd/%d", runTree, m.dir.Fd()), unix.IN_CREATE|unix.IN_MOVED_TO)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot watch its folder: %w", err),
			"raise fs.inotify.max_user_instances and fs.inotify.max_user_watches with sysctl")
	}
	at := entry{int32(watch), filepath.Base(m.target)}
	ms.byEntry[at], ms.last = append(ms.byEntry[at], m), m
	return nil
}

// keep reports each mask that it puts back, and returns only if it cannot.
func (ms *masks) keep(report func(target string)) error {
	// As a file, it waits in Go's poller. A blocking read would hold PID 1's one processor for up to 10 ms.
	events, buffer := os.NewFile(uintptr(ms.inotify), "inotify"), make([]byte, 16<<10)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return fmt.Errorf("cannot watch the hidden files: %w", err)
		}
		for _, m := range ms.touched(buffer[:n]) {
			restored, err := ms.restore(m)
			if err != nil {
				return hint.With(fmt.Errorf("the run was ended, since %s was replaced and cannot be covered again: %w", m.target, err),
					"start it again, and change that file between runs")
			}
			if restored {
				report(m.target)
			}
		}
	}
}

func (ms *masks) touched(events []byte) (touched []*mask) {
	for len(events) > 0 {
		event := (*unix.InotifyEvent)(unsafe.Pointer(&events[0]))
		name := events[unix.SizeofInotifyEvent:][:event.Len]
		events = events[unix.SizeofInotifyEvent+event.Len:]
		if event.Mask&unix.IN_Q_OVERFLOW != 0 {
			return slices.Concat(slices.Collect(maps.Values(ms.byEntry))...)
		}
		touched = append(touched, ms.byEntry[entry{event.Wd, string(bytes.TrimRight(name, "\x00"))}]...)
	}
	return touched
}

// restore covers m's target if it is there and bare.
func (ms *masks) restore(m *mask) (bool, error) {
	dir, name := int(m.dir.Fd()), filepath.Base(m.target)
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &st)
	if err == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return false, nil
	}
	from, source := ms.stock, m.item
	switch {
	case m.kind == KindReadOnly:
		from, source = dir, name
	case m.kind == KindHidden && st.Mode&unix.S_IFMT == unix.S_IFDIR:
		source = emptyDir
	case m.kind == KindHidden:
		source = emptyFile
	}
	var tree *os.File
	if err == nil {
		tree, err = clone(from, source, inert|unix.MOUNT_ATTR_RDONLY)
	}
	if err == nil {
		err = attach(tree, dir, name)
	}
	switch {
	case errors.Is(err, unix.ENOENT): // gone again; its return will be another event
		return false, nil
	case err == nil && len(nestedViews(listProcesses())) > 0:
		return false, errors.New("a sandbox inside the run has mounts of its own")
	}
	return err == nil, err
}
