//go:build unix

package gateway

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// stamp returns a test of whether the file at path is still as it is now. For a
// plain file the test walks no path: writing, renaming and replacing it all change its inode.
func stamp(path string) (stands func() bool) {
	var then unix.Stat_t
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil || unix.Fstat(int(file.Fd()), &then) != nil {
		return stampByPath(path)
	}
	fd := int(file.Fd())
	return func() bool {
		var now unix.Stat_t
		defer runtime.KeepAlive(file) // It is closed once no call can be using it.
		return unix.Fstat(fd, &now) == nil && now.Ctim == then.Ctim && now.Size == then.Size && now.Nlink == then.Nlink
	}
}
