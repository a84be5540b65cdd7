package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"porta/internal/hint"
)

// lock is git's lock on a file: another beside it, which can take its place.
type lock struct {
	dir  *os.Root
	name string
	file *os.File
}

// takeLock follows no symlink, and waits about a second for whoever holds the lock.
func takeLock(path string) (*lock, error) {
	dir, err := OpenDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	l := &lock{dir: dir, name: filepath.Base(path)}
	for wait := time.Millisecond; ; wait *= 2 {
		if l.file, err = dir.OpenFile(l.name+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			return l, nil
		}
		if !errors.Is(err, fs.ErrExist) || wait > time.Second/2 {
			dir.Close()
			return nil, hint.With(fmt.Errorf("cannot lock %s: %w", path, err), "if no git command is running, remove %s.lock", path)
		}
		time.Sleep(wait)
	}
}

func (l *lock) fill(data []byte) error {
	_, err := l.file.Write(data)
	return errors.Join(err, l.file.Sync())
}

// commit releases the lock by putting what it was filled with in the file's place.
func (l *lock) commit() error {
	return errors.Join(l.file.Close(), l.dir.Rename(l.name+".lock", l.name), l.dir.Close())
}

func (l *lock) release() error {
	return errors.Join(l.file.Close(), l.dir.Remove(l.name+".lock"), l.dir.Close())
}
