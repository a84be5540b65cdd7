package snapshot

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// status returns all that the kernel says of name in dir, or of dir itself if name is empty.
func status(dir int, name string) (Entry, error) {
	var st unix.Stat_t
	var err error
	if name == "" {
		err = unix.Fstat(dir, &st)
	} else {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return Entry{}, err
	}
	e := Entry{
		Name: name, Kind: Device, Perm: st.Mode & 0o7777, Inode: st.Ino, uid: st.Uid, gid: st.Gid,
		ModTime: time.Unix(st.Mtim.Unix()), Changed: time.Unix(st.Ctim.Unix()),
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind, e.Size, e.linked = File, st.Size, st.Nlink > 1
	case unix.S_IFLNK:
		e.Kind, e.Size = Symlink, st.Size
	case unix.S_IFDIR:
		e.Kind = Folder
	case unix.S_IFIFO:
		e.Kind = Pipe
	case unix.S_IFSOCK:
		e.Kind = Socket
	}
	return e, nil
}

// Stamp returns a file's inode and change time, as an [Entry] has them.
func Stamp(info fs.FileInfo) (inode uint64, changed time.Time) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Ino, time.Unix(st.Ctim.Unix())
}

// Exclude notes which files are now at paths, which are relative to root.
func Exclude(root string, paths []string) []Exclusion {
	exclusions := make([]Exclusion, len(paths))
	for i, path := range paths {
		e, _ := status(unix.AT_FDCWD, filepath.Join(root, path)) // One that is not there is known by its path alone.
		exclusions[i] = Exclusion{Path(path), e.Inode}
	}
	return exclusions
}

// openParent opens the folder that holds root, so that root is reached like any other name.
func openParent(root string) (dir int, name string, err error) {
	dir, err = unix.Open(filepath.Dir(root), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return dir, filepath.Base(root), err
}

// errSwapped says that a name came to mean another file between two looks at it.
var errSwapped = errors.New("it changed while it was being read")

// A handle is an open file or folder, and its status when it was opened.
type handle struct {
	fd int
	Entry
	lent uint32 // permissions that its owner lacked, which it has until close
}

// open opens what seen describes, never through a symlink and without waiting on
// a pipe. If the file is ours and lacks the permissions need, it is lent them.
func open(dir int, name string, seen *Entry, need uint32) (h handle, err error) {
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY
	if seen.Kind == Folder {
		flags |= unix.O_DIRECTORY
	}
	if self := self(); seen.uid == self {
		flags |= unix.O_NOATIME
		if seen.Perm&need != need && self != 0 {
			return openLending(dir, name, seen.Kind, flags, need)
		}
	}
	return openAs(dir, name, seen.Kind, flags|unix.O_NOFOLLOW)
}

func openAs(dir int, name string, kind Kind, flags int) (h handle, err error) {
	if h.fd, err = unix.Openat(dir, name, flags, 0); err != nil {
		if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENXIO) {
			err = errSwapped
		}
		return h, err
	}
	if h.Entry, err = status(h.fd, ""); err == nil && h.Kind != kind {
		err = errSwapped
	}
	if h.Name = name; err != nil {
		unix.Close(h.fd)
	}
	return h, err
}

func openLending(dir int, name string, kind Kind, flags int, need uint32) (handle, error) {
	h, err := pin(dir, name, kind)
	if err != nil {
		return h, err
	}
	defer unix.Close(h.fd)
	pinned := procPath(h.fd)
	if err := unix.Chmod(pinned, h.Perm|need); err != nil {
		return h, unix.EACCES
	}
	h.lent = need &^ h.Perm
	if h.fd, err = unix.Open(pinned, flags, 0); err != nil {
		return h, errors.Join(err, unix.Chmod(pinned, h.Perm))
	}
	return h, nil
}

// pin holds a file without opening it, which needs no permission.
func pin(dir int, name string, kind Kind) (handle, error) {
	return openAs(dir, name, kind, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC)
}

// procPath names the very file that fd holds, for calls that take no descriptor.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (h *handle) close() {
	if h.lent != 0 {
		// If someone has set a mode meanwhile, theirs stands.
		if now, err := status(h.fd, ""); err == nil && now.Perm == h.Perm|h.lent {
			_ = unix.Fchmod(h.fd, h.Perm) // It cannot fail where lending worked.
		}
	}
	unix.Close(h.fd)
}
