package snapshot

import (
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// listen has the kernel report writes to the files in folders, and drops from those any that it will not watch.
// The function that it returns, if any, stops listening and says whether nothing was reported.
func listen(root string, folders map[string]int) (stop func() (quiet bool)) {
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	// A write through a memory map is no IN_MODIFY, but it ends in an IN_CLOSE_WRITE.
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_ONESHOT | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	maps.DeleteFunc(folders, func(folder string, _ int) bool {
		_, err := unix.InotifyAddWatch(events, filepath.Join(root, folder), mask)
		return err != nil
	})
	return func() bool {
		unread, err := unix.IoctlGetUint32(events, unix.TIOCINQ)
		go unix.Close(events) // It takes milliseconds, which the walk need not wait for.
		return err == nil && unread == 0
	}
}
