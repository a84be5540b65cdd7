package paths

import (
	"errors"
	"io/fs"
	"os"
)

// RemoveTree deletes a tree that nothing else is using, even one whose folders a run has closed to their owner.
func RemoveTree(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			return root.Chmod(path, 0o700)
		}
		return err
	})
	if err != nil {
		return err
	}
	return root.RemoveAll(name)
}
