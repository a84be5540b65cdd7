package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/paths"
)

// maxFile is far above any hand-written file.
const maxFile = 16 << 20

// Edit replaces the file name in the workspace at root by what change makes of its
// text, which is empty if there is no such file. A run may have left a symlink
// there, so one is followed only to a file of the same kind in the workspace.
func Edit(root, name string, change func(text []byte) ([]byte, error)) error {
	path, mode := filepath.Join(root, name), fs.FileMode(0o644)
	var text []byte
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		target, err := filepath.EvalSymlinks(path)
		if err != nil || !paths.Within(root, target) || filepath.Ext(target) != filepath.Ext(name) {
			return hint.With(fmt.Errorf("%s is a symlink that porta will not write through", path), "make it a plain file")
		}
		info, err := os.Stat(target)
		if err != nil {
			return err
		}
		if text, err = gitrepo.ReadReal(target, maxFile); err != nil {
			return err
		}
		path, mode = target, info.Mode().Perm()
	}
	text, err := change(text)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text, mode)
}
