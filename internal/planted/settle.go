package planted

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"porta/internal/gitrepo"
	"porta/internal/snapshot"
)

// offerable reports whether a request can carry f.
func (f finding) offerable() bool {
	return utf8.ValidString(f.path) && (len(f.edits) > 0 || f.node.isText() || f.node.isLink() && !f.node.unread && utf8.Valid(f.node.Data))
}

// settle puts each outcome in place, and tells the later runs that are live there.
func (s *scan) settle() {
	others := unswept(s.job.State)
	for _, path := range slices.Sorted(maps.Keys(s.outcome)) {
		n := s.outcome[path]
		if !n.unread && !n.isDir() {
			s.fail(amend(others, s.job.Started, amendment{Path: snapshot.Path(path), Node: n}))
		}
		s.fail(s.replace(path, n))
	}
}

// replace puts n at path. If that fails, what is there is removed all the same.
func (s *scan) replace(path string, n node) error {
	var renameErr error
	if harmless := s.renamed[path]; harmless != "" {
		renameErr = s.disk.do(path, func() error {
			return inFolderOf(path, func(dir *os.Root, name string) error {
				return errors.Join(dir.Chmod(name, 0o600), dir.Rename(name, harmless))
			})
		})
	}
	err := s.disk.do(path, func() error { return s.put(path, n) })
	if err != nil {
		err = fmt.Errorf("cannot put back %s: %w", path, errors.Join(err, remove(path)))
	}
	s.removeEmptied(filepath.Dir(path))
	return errors.Join(renameErr, err)
}

// put writes n, which came from the past, at path. What the checkpoint could not keep stays away.
func (s *scan) put(path string, n node) error {
	if n.isLink() || n.isText() || n.unread && s.before.entry(path).HasContent() {
		content, err := s.before.content(path, n)
		if err != nil {
			return err
		}
		return write(path, n, content)
	}
	if err := remove(path); err != nil && !gitrepo.Missing(err) {
		return err
	}
	if !n.isDir() {
		return nil
	}
	errs := []error{inFolderOf(path, func(dir *os.Root, name string) error { return dir.Mkdir(name, n.Perm|0o700) })}
	for name := range s.before.list(path) {
		errs = append(errs, s.put(path+"/"+name, s.before.read(path+"/"+name)))
	}
	return errors.Join(errs...)
}

// removeEmptied removes the dot folders that the run made for nothing but what was set aside.
func (s *scan) removeEmptied(dir string) {
	for ; s.job.writable(dir) && !s.before.stat(dir).exists(); dir = filepath.Dir(dir) {
		dotted := strings.Contains(strings.TrimPrefix(dir, s.job.folderOf(dir).Root), "/.")
		if !dotted || !s.now.stat(dir).isDir() || remove(dir) != nil {
			return
		}
	}
}
