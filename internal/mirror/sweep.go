package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const day = 24 * time.Hour

func mirrors(stateDir string) string { return filepath.Join(stateDir, "remotes") }

// SweepDue reports, for the cost of one system call, whether a workspace has mirrors that were last swept a day ago.
func SweepDue(stateDir string) bool { return olderThan(mirrors(stateDir), day) }

// Sweep removes each stage none of whose claims is needed, what a crash left, and mirrors
// unused for 30 days. It returns the size of the stages left. Nothing may be received meanwhile.
func Sweep(stateDir string, needed func(claim string) (bool, error)) (size int64, err error) {
	for _, mirror := range children(mirrors(stateDir)) {
		for _, dir := range children(filepath.Join(mirror, "staged")) {
			stage := &Stage{dir: dir}
			keep, err := stage.needed(needed)
			if err != nil {
				return 0, err
			}
			if keep {
				size += stage.Size()
			} else if err := stage.Remove(); err != nil {
				return 0, err
			}
		}
		for _, dir := range children(filepath.Join(mirror, "tmp")) {
			if olderThan(dir, day) {
				err = errors.Join(err, os.RemoveAll(dir))
			}
		}
		if children(filepath.Join(mirror, "staged")) == nil && olderThan(filepath.Join(mirror, "repo.git"), 30*day) {
			err = errors.Join(err, os.RemoveAll(mirror))
		}
	}
	_ = os.Chtimes(mirrors(stateDir), time.Time{}, time.Now()) // There may be none.
	return size, err
}

func (s *Stage) needed(needed func(claim string) (bool, error)) (bool, error) {
	for _, claim := range children(filepath.Join(s.dir, "claims")) {
		if keep, err := needed(filepath.Base(claim)); keep || err != nil {
			return keep, err
		}
	}
	return false, nil
}

// clearDebris removes what a fetch that was killed leaves behind. The mirror must be locked.
func (m *Mirror) clearDebris() (err error) {
	repo := os.DirFS(m.repo())
	for _, pattern := range []string{"objects/pack/tmp_*", "refs/tips/*.lock", "*.lock"} {
		names, _ := fs.Glob(repo, pattern) // Only a bad pattern fails.
		for _, name := range names {
			err = errors.Join(err, os.Remove(filepath.Join(m.repo(), name)))
		}
	}
	return err
}

// newFolder makes a folder with a fresh name, in the mirror's folder of the given kind.
func (m *Mirror) newFolder(kind string) (string, error) {
	if err := os.MkdirAll(filepath.Join(m.dir, kind), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Join(m.dir, kind), "")
}

func olderThan(path string, age time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // What has vanished takes no room.
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// children returns the path of everything in dir, which may not exist.
func children(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var found []string
	for _, entry := range entries {
		found = append(found, filepath.Join(dir, entry.Name()))
	}
	return found
}
