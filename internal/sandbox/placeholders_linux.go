package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"porta/internal/paths"
)

// removePlaceholders takes away the mount points made in the private home, unless
// the run has filled them. Those in Tmp go with its folder, which is the caller's.
func (s *Sandbox) removePlaceholders() error {
	if len(s.placeholders) == 0 {
		return nil
	}
	for _, m := range s.plan.writable() {
		if m.Target != Home {
			continue
		}
		_ = os.Chmod(m.Source, 0o700) // the run may have closed it; if this fails, so does the next line
		root, err := os.OpenRoot(m.Source)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return fmt.Errorf("remove mount points: %w", err)
		}
		for _, path := range slices.Backward(s.placeholders) {
			if !paths.Within(m.Target, path) {
				continue
			}
			name := path[len(m.Target)+1:]
			if info, err := root.Lstat(name); err == nil && (info.IsDir() || info.Size() == 0) {
				_ = root.Remove(name) // a folder that is not empty stays
			}
		}
		root.Close()
	}
	s.placeholders = nil
	return nil
}
