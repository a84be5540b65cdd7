package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree deletes a tree that nothing else is using, even one whose folders a run has closed to their owner.
func RemoveTree(root *os.Root, name string) error {
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := reopen(root, name); err != nil {
		return err
	}
	return root.RemoveAll(name)
}

// reopen gives the owner back every folder of a tree. fs.WalkDir would stop at a name that is not UTF-8.
func reopen(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return err
	}
	if err := root.Chmod(name, 0o700); err != nil {
		return err
	}
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	dir.Close()
	for i := 0; i < len(names) && err == nil; i++ {
		err = reopen(root, filepath.Join(name, names[i]))
	}
	return err
}
