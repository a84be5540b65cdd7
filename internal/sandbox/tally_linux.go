package sandbox

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A tally adds up files.
type tally struct {
	since     unix.Timespec
	interrupt func() error // asked often; an error ends the walk

	all     int64
	born    int64 // made during the run
	changed int64 // older, but changed during it
}

func (t *tally) add(st *unix.Statx_t) {
	size := max(int64(st.Blocks)*512, leastCharge)
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		size /= max(int64(st.Nlink), 1) // each name is met once
	}
	during := func(at unix.StatxTimestamp) bool { return at.Sec*1e9+int64(at.Nsec) >= t.since.Nano() }
	t.all += size
	if st.Mask&unix.STATX_BTIME != 0 && during(st.Btime) {
		t.born += size
	} else if during(st.Ctime) {
		t.changed += size
	}
}

// addTree adds name in dir, or dir itself, and all beneath it on the same mount.
func (t *tally) addTree(dir int, name string) error {
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, statFields, &st)
	if err != nil || name != "" && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return unlessOutOfReach(err)
	}
	if t.add(&st); st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	fd, err := unix.Openat(dir, "./"+name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessOutOfReach(err)
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	for {
		if err := t.interrupt(); err != nil {
			return err
		}
		children, _ := folder.Readdirnames(1024) // none at the end, or once it is deleted
		if len(children) == 0 {
			return nil
		}
		for _, child := range children {
			if err := t.addTree(fd, child); err != nil {
				return err
			}
		}
	}
}

// unlessOutOfReach forgives a file that has just gone, and another user's folder, which the run cannot fill either.
func unlessOutOfReach(err error) error {
	for _, harmless := range []error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ESTALE, unix.EACCES} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}
