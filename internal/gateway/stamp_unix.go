//go:build unix

package gateway

import "golang.org/x/sys/unix"

// inodeStamp walks no path: writing, renaming and replacing a file all change its inode.
// Exchanging a folder above it does not, and is found by the examination of every second.
type inodeStamp struct {
	fd   int
	then unix.Stat_t
}

func stampOf(path string) stamp {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return newPathStamp(path)
	}
	s := &inodeStamp{fd: fd}
	_ = unix.Fstat(fd, &s.then) // After an error the stamp does not hold.
	return s
}

// holds compares the inode's number too, since a released descriptor may be another file's by now.
func (s *inodeStamp) holds() bool {
	var now unix.Stat_t
	return unix.Fstat(s.fd, &now) == nil && now.Ino == s.then.Ino && now.Ctim == s.then.Ctim && now.Size == s.then.Size && now.Nlink == s.then.Nlink
}

func (s *inodeStamp) release() { _ = unix.Close(s.fd) }
