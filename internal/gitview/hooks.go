package gitview

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"porta/internal/gitrepo"
	"porta/internal/sandbox"
)

type hooksCopy struct {
	Real, Private string
	Start         map[string]stamp
}

// stamp tells whether a copy was touched. A run that forges one only withholds its own proposal.
type stamp struct {
	Mode     fs.FileMode
	Size     int64
	Modified int64
}

// coverHooks gives the run a copy of a hooks folder, less git's samples.
func (v *View) coverHooks(gitDir string) error {
	hooks := filepath.Join(gitDir, "hooks")
	if info, err := os.Lstat(hooks); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // There is nothing to mount on; the sweep covers what a run puts there.
	}
	name := "hooks-" + strconv.Itoa(len(v.copies.Hooks))
	private := filepath.Join(v.dir, name)
	err := filepath.WalkDir(hooks, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || isSample(path) && !entry.IsDir() {
			return err
		}
		return copyEntry(path, private+strings.TrimPrefix(path, hooks), entry)
	})
	if err != nil {
		return err
	}
	v.copies.Hooks = append(v.copies.Hooks, hooksCopy{hooks, name, stamps(private)})
	v.mount(sandbox.Writable(private, hooks))
	v.Sheltered = append(v.Sheltered, hooks)
	return nil
}

func isSample(path string) bool { return strings.HasSuffix(path, ".sample") }

func copyEntry(from, to string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.MkdirAll(to, 0o755)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := gitrepo.OpenFile(from, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	// An old time makes any write show, however coarse the clock.
	return errors.Join(err, copied.Close(), os.Chtimes(to, time.Time{}, time.Unix(1, 0)))
}

// stamps describes the files and symlinks beneath dir, as far as they can be listed.
func stamps(dir string) map[string]stamp {
	found := map[string]stamp{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				found[name] = stamp{info.Mode(), info.Size(), info.ModTime().UnixNano()}
			}
		}
		return nil
	})
	return found
}
