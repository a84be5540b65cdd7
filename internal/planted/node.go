package planted

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"porta/internal/gitrepo"
	"porta/internal/request"
	"porta/internal/snapshot"
)

// maxFile is the size of the largest file that is compared by content, or offered.
const maxFile = gitrepo.MaxConfig

// node is what stands at a path.
type node struct {
	Kind snapshot.Kind
	Perm fs.FileMode
	Data []byte // a file's bytes, or what a symlink says

	// unread marks a file known only by its inode and that inode's change time.
	unread  bool
	inode   uint64
	changed time.Time
}

func (n node) exists() bool { return n.Kind != snapshot.Absent }
func (n node) isDir() bool  { return n.Kind == snapshot.Folder }
func (n node) isLink() bool { return n.Kind == snapshot.Symlink }

// isText reports whether n is a file whose bytes are at hand.
func (n node) isText() bool { return n.Kind == snapshot.File && !n.unread }

func (n node) executable() bool { return n.Kind == snapshot.File && n.Perm&0o100 != 0 }

// same reports whether a tool would find the same thing in both.
func (n node) same(o node) bool {
	if n.unread || o.unread {
		return n.Kind == o.Kind && n.inode == o.inode && n.changed.Equal(o.changed)
	}
	return n.Kind == o.Kind && n.executable() == o.executable() && bytes.Equal(n.Data, o.Data)
}

// fingerprint tells later whether the node is still there, and gives away nothing of it.
func (n node) fingerprint() string {
	if len(n.Data) == 0 {
		return n.Kind.String()
	}
	return n.Kind.String() + " " + request.Digest(n.Data)
}

// tree is the files at one moment. Paths have no symlink in the folders above their last name.
type tree interface {
	// stat is read without the bytes of a file.
	stat(path string) node
	read(path string) node
	list(dir string) iter.Seq2[string, snapshot.Kind]
}

func statNode(path string) (node, error) {
	info, err := os.Lstat(path)
	if err != nil {
		if gitrepo.Missing(err) {
			err = nil
		}
		return node{}, err
	}
	n := node{Kind: kindOf(info.Mode()), Perm: info.Mode().Perm()}
	if n.inode, n.changed = snapshot.Stamp(info); !n.isLink() {
		return n, nil
	}
	target, err := os.Readlink(path)
	n.Data = []byte(target)
	return n, err
}

func kindOf(mode fs.FileMode) snapshot.Kind {
	switch mode.Type() {
	case 0:
		return snapshot.File
	case fs.ModeDir:
		return snapshot.Folder
	case fs.ModeSymlink:
		return snapshot.Symlink
	default: // Sockets and devices are treated alike.
		return snapshot.Pipe
	}
}

func readNode(path string) (node, error) {
	n, err := statNode(path)
	if n.Kind != snapshot.File {
		return n, err
	}
	n.Data, err = gitrepo.ReadReal(path, maxFile)
	if n.unread = err != nil; errors.Is(err, gitrepo.ErrTooLarge) {
		return n, nil
	}
	return n, err
}

// write puts a file or a symlink at path in one step, in place of anything but a
// folder. It makes the folders above, and goes through no symlink.
func write(path string, n node, content io.Reader) error {
	if err := gitrepo.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	const scratch = ".porta-writing"
	return inFolderOf(path, func(dir *os.Root, name string) error {
		err := dir.RemoveAll(scratch)
		if err == nil && n.isLink() {
			err = dir.Symlink(string(n.Data), scratch)
		} else if err == nil {
			err = create(dir, scratch, n.Perm, content)
		}
		if err == nil {
			err = dir.Rename(scratch, name)
		}
		return errors.Join(err, dir.RemoveAll(scratch))
	})
}

func create(dir *os.Root, name string, perm fs.FileMode, content io.Reader) error {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(perm), f.Sync(), f.Close())
}

func remove(path string) error { return inFolderOf(path, (*os.Root).Remove) }

func inFolderOf(path string, do func(dir *os.Root, name string) error) error {
	dir, err := gitrepo.OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(dir, filepath.Base(path))
}
