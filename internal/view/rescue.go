package view

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"porta/internal/durable"
	"porta/internal/gitrepo"
)

// Rescued is a hidden file that was deleted or replaced while a run lasted.
type Rescued struct {
	Path string
	Copy string // in porta's state
}

// A keeper holds hidden files open, because no checkpoint has them. A mask keeps
// a run from reading a file, but the kernel lets a mount namespace nested in the
// run delete it. porta cannot tell that from the owner's doing, so it puts nothing back.
type keeper map[string]*os.File

func keep(secrets []secret) keeper {
	k := keeper{}
	for _, s := range secrets {
		if k[string(s.Path)] != nil {
			continue
		}
		// What the owner cannot read, porta cannot keep.
		if f, err := gitrepo.OpenFile(string(s.Path), os.O_RDONLY); err == nil {
			k[string(s.Path)] = f
		}
	}
	return k
}

// Rescue copies into porta's state each hidden file that has lost its last name since it was last called.
func (v *View) Rescue() (rescued []Rescued, err error) {
	dir := filepath.Join(v.search.state.Workspace(v.search.workspace), "rescued")
	for path, f := range v.kept {
		if held, failure := identifyOpen(f); failure == nil && held.links == 0 && held.kind.IsRegular() {
			r := Rescued{path, filepath.Join(dir, fmt.Sprintf("%d-%d", held.id.Born, held.id.Inode))}
			if failure = saveCopy(io.NewSectionReader(f, 0, math.MaxInt64), r.Copy); failure == nil {
				rescued = append(rescued, r)
				delete(v.kept, path)
				f.Close()
			}
			err = errors.Join(err, failure)
		}
	}
	return rescued, err
}

func (k keeper) release() {
	for _, f := range k {
		f.Close()
	}
}

func saveCopy(content io.Reader, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Sync(), f.Close(), durable.SyncDir(filepath.Dir(path)))
}
