package view

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// list calls each for every entry of dir. Unlike os.ReadDir it gives inode
// numbers, which come free with the names. It fails for a folder that can be
// listed but not entered.
func list(dir string, each func(name string, kind fs.FileMode, inode uint64)) error {
	fd, err := unix.Open(dir+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return err
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			// A linux_dirent64: inode (8 bytes), offset (8), length (2), type (1), name.
			name := rest[19 : 19+bytes.IndexByte(rest[19:], 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			kind := kindOf(uint16(rest[18]) << 12)
			if rest[18] == unix.DT_UNKNOWN {
				file, _ := identify(dir + "/" + string(name)) // What has gone needs no hiding.
				kind = file.kind
			}
			each(string(name), kind, binary.NativeEndian.Uint64(rest))
		}
	}
}

func kindOf(mode uint16) fs.FileMode {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return 0
	case unix.S_IFDIR:
		return fs.ModeDir
	case unix.S_IFLNK:
		return fs.ModeSymlink
	case unix.S_IFSOCK:
		return fs.ModeSocket
	case unix.S_IFIFO:
		return fs.ModeNamedPipe
	}
	return fs.ModeIrregular
}

func identify(path string) (file, error) { return statx(unix.AT_FDCWD, path) }

func identifyOpen(f *os.File) (file, error) { return statx(int(f.Fd()), "") }

func statx(dir int, path string) (file, error) {
	var stat unix.Statx_t
	err := unix.Statx(dir, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat)
	if err != nil {
		return file{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	born := stat.Btime
	if stat.Mask&unix.STATX_BTIME == 0 {
		born = stat.Mtime // No run can change this of a file that is hidden from it.
	}
	return file{identity{stat.Ino, born.Sec*1e9 + int64(born.Nsec)}, kindOf(stat.Mode), stat.Nlink}, nil
}

// abandoned reports whether nothing is bound to the socket at path, in which
// case nothing ever can be again. A server sees nothing of the question: naming
// the peer of a datagram socket makes no connection and sends no byte.
func abandoned(path string) bool {
	target, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(target)
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	short := "/proc/self/fd/" + strconv.Itoa(target) // An address holds only 108 bytes.
	return errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: short}), unix.ECONNREFUSED)
}

// boundSockets returns the paths at which the kernel says sockets were bound.
func boundSockets() ([]string, error) {
	table, err := os.ReadFile("/proc/self/net/unix")
	var paths []string
	for line := range strings.Lines(string(table)) {
		if at := strings.Index(line, " /"); at >= 0 {
			paths = append(paths, strings.TrimSuffix(line[at+1:], "\n"))
		}
	}
	return paths, err
}
