package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/paths"
)

// MaxPackedRefs is the size of the largest packed-refs file that is read.
const MaxPackedRefs = 256 << 20

// Pushed is a push that has happened.
type Pushed struct {
	Remote string // its name
	Ref    string // the remote's ref, such as refs/heads/main
	Commit string // what Ref now names there; "" if it was deleted
	Branch string // a local branch to give Ref as its upstream, or ""
}

// Track records a push in a repository as git would have: it moves the
// remote-tracking ref and sets the upstream. It is safe while a run is live.
func Track(commonDir string, p Pushed) error {
	branch, isBranch := strings.CutPrefix(p.Ref, "refs/heads/")
	if !isBranch {
		return nil
	}
	ref := "refs/remotes/" + p.Remote + "/" + branch
	if filepath.ToSlash(filepath.Clean(ref)) != ref || strings.Contains(p.Branch, "\n") {
		return fmt.Errorf("%q is not the name of a ref", ref)
	}
	if p.Commit == "" {
		return deleteRef(commonDir, ref)
	}
	if err := writeRef(commonDir, ref, p.Commit); err != nil {
		return err
	}
	return p.SetUpstream(filepath.Join(commonDir, "config"))
}

// SetUpstream makes the pushed ref the upstream of p.Branch in a config file. An upstream that is
// there gives way only if it has another name than the branch, which was pushed under its own.
func (p Pushed) SetUpstream(file string) error {
	if p.Branch == "" || p.Commit == "" || !strings.HasPrefix(p.Ref, "refs/heads/") {
		return nil
	}
	remote, merge := Key("branch."+p.Branch+".remote"), Key("branch."+p.Branch+".merge")
	return EditConfig(file, func(c Config) ([]Edit, error) {
		if old := c.Get(merge); old == p.Ref || old != "" && p.Ref != "refs/heads/"+p.Branch {
			return nil, nil
		}
		return []Edit{{Key: remote, New: []string{p.Remote}}, {Key: merge, New: []string{p.Ref}}}, nil
	})
}

func writeRef(commonDir, ref, commit string) error {
	path := filepath.Join(commonDir, ref)
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return replace(path, func() ([]byte, error) { return []byte(commit + "\n"), nil })
}

func deleteRef(commonDir, ref string) error {
	if packed := filepath.Join(commonDir, "packed-refs"); paths.Exists(commonDir, "packed-refs") {
		err := replace(packed, func() ([]byte, error) {
			data, err := ReadReal(packed, MaxPackedRefs)
			lines := slices.DeleteFunc(bytes.SplitAfter(data, []byte("\n")), func(line []byte) bool {
				return bytes.HasSuffix(line, []byte(" "+ref+"\n"))
			})
			return slices.Concat(lines...), err
		})
		if err != nil {
			return err
		}
	}
	dir, err := OpenDir(filepath.Join(commonDir, filepath.Dir(ref)))
	if err == nil {
		defer dir.Close()
		err = dir.Remove(filepath.Base(ref))
	}
	if Missing(err) {
		return nil
	}
	return err
}

// replace rewrites a file as git does: by filling its lock and renaming that over it.
func replace(path string, content func() ([]byte, error)) error {
	lock, err := takeLock(path)
	if err != nil {
		return err
	}
	data, err := content()
	if err == nil {
		err = lock.fill(data)
	}
	if err != nil {
		return errors.Join(err, lock.release())
	}
	return lock.commit()
}
