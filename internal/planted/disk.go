package planted

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"porta/internal/snapshot"
)

// disk is the files as they are. A run may have taken away its owner's
// permissions to stop the sweep, so they are lent where needed, until close.
type disk struct {
	mayLend func(path string) bool
	fail    func(error)
	lent    []loan
}

type loan struct {
	path string
	info fs.FileInfo
}

// do calls try, and once more if it lacked a permission on the way to path that could be lent.
func (d *disk) do(path string, try func() error) error {
	err := try()
	if errors.Is(err, fs.ErrPermission) && d.lend(path) {
		return try()
	}
	return err
}

func (d *disk) lend(path string) bool {
	if !d.mayLend(path) {
		return false
	}
	lent := d.lend(filepath.Dir(path))
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return lent
	}
	needed := fs.FileMode(0o400)
	if info.IsDir() {
		needed = 0o700
	}
	if info.Mode()&needed == needed || os.Chmod(path, info.Mode()|needed) != nil {
		return lent
	}
	d.lent = append(d.lent, loan{path, info})
	return true
}

func (d *disk) close() {
	for _, l := range slices.Backward(d.lent) {
		if info, err := os.Lstat(l.path); err == nil && os.SameFile(info, l.info) {
			d.fail(os.Chmod(l.path, l.info.Mode()))
		}
	}
}

// look is do for reading. What is gone, another user's, or at a path too long to
// open is no failure: the run cannot have left it for the owner's tools.
func (d *disk) look(path string, try func() error) {
	err := d.do(path, try)
	expected := []error{fs.ErrNotExist, fs.ErrPermission, syscall.ENAMETOOLONG, syscall.ENOTDIR, syscall.ELOOP, syscall.EINVAL}
	if err != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		d.fail(err)
	}
}

func (d *disk) stat(path string) (n node) {
	d.look(path, func() (err error) { n, err = statNode(path); return err })
	return n
}

func (d *disk) read(path string) (n node) {
	d.look(path, func() (err error) { n, err = readNode(path); return err })
	return n
}

func (d *disk) list(dir string) iter.Seq2[string, snapshot.Kind] {
	var entries []fs.DirEntry
	d.look(dir, func() (err error) { entries, err = os.ReadDir(dir); return err })
	return func(yield func(string, snapshot.Kind) bool) {
		for _, entry := range entries {
			if !yield(entry.Name(), kindOf(entry.Type())) {
				return
			}
		}
	}
}
