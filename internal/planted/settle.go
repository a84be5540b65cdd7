package planted

import (
	"errors"
	"fmt"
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

// keptAs returns the name, which no tool runs, for a file that no request can carry; or "".
func (s *scan) keptAs(f finding) string {
	if f.offerable() || f.private || f.node.Kind != snapshot.File {
		return ""
	}
	return filepath.Join(filepath.Dir(f.path), fmt.Sprintf("%.200s.set-aside-%s", filepath.Base(f.path), s.job.Run))
}

// settle puts the outcome in place at path. If that fails, what is there is removed all the same.
func (s *scan) settle(path string) error {
	n := s.outcome[path]
	var errs []error
	if !n.unread && !n.isDir() {
		errs = append(errs, amend(unswept(s.job.State, path), s.job.Started, amendment{Path: snapshot.Path(path), Node: n}))
	}
	if i := slices.IndexFunc(s.findings, func(f finding) bool { return f.path == path && s.keptAs(f) != "" }); i >= 0 {
		errs = append(errs, s.disk.do(path, func() error {
			return inFolderOf(path, func(dir *os.Root, name string) error {
				return errors.Join(dir.Chmod(name, 0o600), dir.Rename(name, filepath.Base(s.keptAs(s.findings[i]))))
			})
		}))
	}
	err := s.disk.do(path, func() error { return s.put(path, n) })
	if err != nil {
		err = fmt.Errorf("cannot put back %s: %w", path, errors.Join(err, remove(path)))
	}
	s.removeEmptied(filepath.Dir(path))
	return errors.Join(append(errs, err)...)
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
