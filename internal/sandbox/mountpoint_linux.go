package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
)

func (v *view) mayFollow(step string, isLink bool) (bool, error) {
	if g := v.ground(filepath.Dir(step)); isLink && (g == writable || g == private) {
		return false, plantedLink(step)
	}
	return isLink, nil
}

// reach resolves target and sees to it that a folder, or something else, is there to mount on.
func (v *view) reach(target string, isDir bool) (string, error) {
	return resolve(runTree, target, func(step string, last bool) (bool, error) {
		wantDir := isDir || !last
		var st unix.Stat_t
		err := unix.Lstat(runTree+step, &st)
		kind := st.Mode & unix.S_IFMT
		switch {
		case errors.Is(err, unix.ENOENT):
			return false, v.makeMountPoint(step, wantDir)
		case err != nil:
			return false, err
		case wantDir == (kind == unix.S_IFDIR):
			return false, nil
		case v.ground(filepath.Dir(step)) == private:
			// What a run left in the way must not keep the next from starting.
			aside := fmt.Sprintf("%s.displaced-%d", step, time.Now().UnixNano())
			if err := v.account.do(func() error { return unix.Rename(runTree+step, runTree+aside) }); err != nil {
				return false, err
			}
			return false, v.makeMountPoint(step, wantDir)
		case kind == unix.S_IFLNK:
			return v.mayFollow(step, true)
		case wantDir:
			return false, fmt.Errorf("%s is not a folder", step)
		}
		return false, fmt.Errorf("%s is a folder", step)
	})
}

func (v *view) makeMountPoint(path string, isDir bool) error {
	parent := filepath.Dir(path)
	switch v.ground(parent) {
	case writable:
		return hint.With(fmt.Errorf("%s does not exist", path), "create it first: porta leaves no placeholder in your folders")
	case private:
		v.placeholders = append(v.placeholders, path)
		return v.account.do(func() error { return makeEmpty(path, isDir) })
	case readOnly:
		if err := v.unfold(parent); err != nil {
			return err
		}
	case scaffolding:
	}
	return makeEmpty(path, isDir)
}

func makeEmpty(path string, isDir bool) error {
	if isDir {
		return unix.Mkdir(runTree+path, 0o755)
	}
	return unix.Mknod(runTree+path, 0o644, 0)
}

// unfold replaces a read-only folder by scaffolding that holds each of its entries, so that more can be added.
func (v *view) unfold(path string) error {
	original, err := os.Open(runTree + path)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(-1)
	if err != nil {
		return err
	}
	item := v.newItem()
	if err := unix.Mkdirat(v.stock, item, 0o755); err != nil {
		return err
	}
	tree, err := clone(v.stock, item, inert)
	if err != nil {
		return err
	}
	if err := attach(tree, unix.AT_FDCWD, runTree+path); err != nil {
		return err
	}
	v.grounds[path] = scaffolding
	for _, entry := range entries {
		if err := v.carryOver(int(original.Fd()), entry, filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) carryOver(original int, entry os.DirEntry, path string) error {
	if entry.Type() == os.ModeSymlink {
		destination := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(original, entry.Name(), destination)
		if err != nil {
			return err
		}
		return unix.Symlink(string(destination[:n]), runTree+path)
	}
	tree, err := clone(original, entry.Name(), inert)
	if err != nil {
		return err
	}
	if _, mounted := v.grounds[path]; !mounted && entry.IsDir() {
		v.grounds[path] = readOnly
	}
	return cmp.Or(makeEmpty(path, entry.IsDir()), attach(tree, unix.AT_FDCWD, runTree+path))
}
