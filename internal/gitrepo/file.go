package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrTooLarge says that a file is over the limit given for it.
var ErrTooLarge = errors.New("too large")

// ReadFile returns a regular file of at most limit bytes. It never waits on a FIFO.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, limit)
}

// ReadAll is ReadFile for an open file.
func ReadAll(f *os.File, limit int64) ([]byte, error) {
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", f.Name())
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is %w: over %d bytes", f.Name(), ErrTooLarge, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

// Missing reports whether err says that nothing is at a path.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// ReadReal is ReadFile for a path with no symlink anywhere in it.
func ReadReal(path string, limit int64) ([]byte, error) {
	f, err := OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, limit)
}

// MakeDir makes a folder and its parents, and follows no symlink.
func MakeDir(path string) error {
	dir, err := OpenDir(path)
	if err == nil {
		return dir.Close()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	parent, err := OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(parent.Mkdir(filepath.Base(path), 0o777), parent.Close())
}
