package snapshot

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A cursor reaches paths beneath a root one real folder at a time, and keeps the
// last of those open. It leaves each folder with the mode and time that it found.
type cursor struct {
	above    int // the folder that holds the root
	rootName string
	folders  []handle
	sync     bool // whether to make each folder durable on leaving it
}

// seek returns the open folder that holds path, and path's name in it.
func (c *cursor) seek(path string) (dir int, name string, err error) {
	names := []string{c.rootName}
	if path != Top {
		names = append(names, strings.Split(path, "/")...)
	}
	names, name = names[:len(names)-1], names[len(names)-1]
	depth := 0
	for depth < min(len(names), len(c.folders)) && c.folders[depth].Name == names[depth] {
		depth++
	}
	if err := c.retreat(depth); err != nil {
		return 0, "", err
	}
	for _, name := range names[depth:] {
		seen, err := status(c.current(), name)
		if err != nil {
			return 0, "", err
		}
		if seen.Kind != Folder {
			return 0, "", unix.ENOTDIR
		}
		h, err := open(c.current(), name, &seen, unix.S_IRWXU)
		if err != nil {
			return 0, "", err
		}
		c.folders = append(c.folders, h)
	}
	return c.current(), name, nil
}

func (c *cursor) current() int {
	if len(c.folders) == 0 {
		return c.above
	}
	return c.folders[len(c.folders)-1].fd
}

// retreat leaves all but the first depth folders.
func (c *cursor) retreat(depth int) (err error) {
	for len(c.folders) > depth {
		h := c.folders[len(c.folders)-1]
		c.folders = c.folders[:len(c.folders)-1]
		if now, _ := status(h.fd, ""); !now.Changed.Equal(h.Changed) || !now.ModTime.Equal(h.ModTime) {
			_ = setTime(h.fd, ".", h.ModTime) // Only its owner may, and no file depends on it.
			if c.sync {
				err = errors.Join(err, unix.Fsync(h.fd))
			}
		}
		h.close()
	}
	return err
}

func (c *cursor) close() {
	_ = c.retreat(0) // Whoever needs the folders durable has retreated already.
	unix.Close(c.above)
}

func newCursor(root string, sync bool) (*cursor, error) {
	above, name, err := openParent(root)
	return &cursor{above: above, rootName: name, sync: sync}, err
}

func setTime(dir int, name string, modified time.Time) error {
	t, err := unix.TimeToTimespec(modified)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, t}, unix.AT_SYMLINK_NOFOLLOW)
}
