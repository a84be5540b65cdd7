package snapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// noteLink counts a name of a file that has several.
func (w *walker) noteLink(folder string, e *Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.names == nil {
		w.names = map[uint64][]string{}
	}
	w.names[e.Inode] = append(w.names[e.Inode], pathOf(folder, e.Name))
}

// detach replaces by a copy each file that has more names than the walk met.
// It returns those that it may not replace.
func (w *walker) detach(root string) (stuck []Gap, err error) {
	tree, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	for inode, names := range w.names {
		if err := context.Cause(w.ctx); err != nil {
			return nil, err
		}
		info, err := tree.Lstat(names[0])
		if err == nil {
			st := info.Sys().(*syscall.Stat_t)
			outOfReach := self() != 0 && st.Uid != self() && unix.Access(root+"/"+names[0], unix.W_OK) != nil
			if st.Ino != inode || int(st.Nlink) <= len(names) || outOfReach {
				continue
			}
			err = replaceByCopy(tree, names, info)
			w.Progress.Bytes.Add(info.Size())
		}
		switch {
		case err == nil:
			w.Detached(names[0])
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS), errors.Is(err, unix.EBUSY):
			for _, name := range names {
				stuck = append(stuck, Gap{Path: name, Why: Shared})
			}
		default:
			return nil, fmt.Errorf("%s is a hard link to a file elsewhere, and cannot be copied: %w", names[0], ExplainFull(err))
		}
	}
	return stuck, nil
}

// replaceByCopy leaves the names linked to each other, and every modification time as it was.
func replaceByCopy(tree *os.Root, names []string, info fs.FileInfo) error {
	err := replace(tree, names[0], func(scratch string) error { return copyFile(tree, names[0], scratch, info) })
	for _, name := range names[1:] {
		if now, _ := tree.Lstat(name); err == nil && now != nil && os.SameFile(now, info) { // Its owner may have saved it since.
			err = replace(tree, name, func(scratch string) error { return tree.Link(names[0], scratch) })
		}
	}
	return err
}

func replace(tree *os.Root, name string, create func(scratch string) error) error {
	folder := path.Dir(name)
	before, err := tree.Stat(folder)
	if err != nil {
		return err
	}
	scratch := path.Join(folder, ".porta-"+rand.Text())
	if err = create(scratch); err == nil {
		err = tree.Rename(scratch, name)
	}
	if err != nil {
		_ = tree.Remove(scratch) // It may not have been made.
	}
	_ = tree.Chtimes(folder, time.Time{}, before.ModTime()) // Only its owner can.
	return err
}

func copyFile(tree *os.Root, from, to string, info fs.FileInfo) error {
	source, err := tree.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	if opened, err := source.Stat(); err != nil || !os.SameFile(opened, info) {
		return cmp.Or(err, fs.ErrNotExist)
	}
	target, err := tree.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source) // The blocks are shared, where the file system can.
	st := info.Sys().(*syscall.Stat_t)
	return cmp.Or(err, target.Chown(int(st.Uid), int(st.Gid)), target.Chmod(info.Mode()), target.Close(),
		tree.Chtimes(to, time.Time{}, info.ModTime()))
}
