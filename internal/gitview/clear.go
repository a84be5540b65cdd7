package gitview

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/paths"
)

// Clear removes what a view and its run have put in the [Dir] of stateDir. The folders that
// were mounted stay, empty: making and freeing their blocks would be a twentieth of a short run.
func Clear(stateDir string) error {
	entries, err := os.ReadDir(Dir(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if path := filepath.Join(Dir(stateDir), entry.Name()); entry.IsDir() {
			err = errors.Join(err, empty(path))
		} else {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func empty(dir string) error {
	if err := os.Chmod(dir, 0o700); err != nil { // The run may have closed it.
		return err
	}
	dropDefaultACL(dir)
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) == 0 {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, entry := range entries {
		err = errors.Join(err, paths.RemoveTree(root, entry.Name()))
	}
	return err
}
