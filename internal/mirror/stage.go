package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/render"
)

// maxFile bounds each file of a push, outside LFS, and maxMemory the git that reads the agent's objects.
const (
	maxFile   = 256 << 20
	maxMemory = 2 << 30
)

// Stage holds the objects of one push. It rests only on the mirror: git has
// checked every object against its id, and the agent cannot reach any of them.
type Stage struct {
	mirror *Mirror
	dir    string
}

// Receive stages a pack of at most limit bytes, if it is well formed and, with the mirror, complete.
func (m *Mirror) Receive(ctx context.Context, format string, pack io.Reader, limit int64) (*Stage, error) {
	if err := m.create(ctx, format); err != nil {
		return nil, err
	}
	dir, err := m.newFolder("staged")
	if err != nil {
		return nil, err
	}
	s := &Stage{m, dir}
	err = durable.WriteFile(filepath.Join(s.objects(), "info", "alternates"), []byte("../../../repo.git/objects\n"), 0o600)
	if err == nil {
		err = s.git("index-pack", "--stdin", "--strict", "--fix-thin", "--max-input-size="+strconv.FormatInt(limit, 10)).from(pack).run(ctx)
	}
	if err == nil {
		return s, nil
	}
	switch said := err.Error(); {
	case strings.Contains(said, "exceeds maximum allowed size"):
		err = hint.With(fmt.Errorf("this push is larger than the limit of %d MiB", limit>>20), "push fewer commits at a time")
	case strings.Contains(said, "over limit"):
		err = hint.With(fmt.Errorf("this push holds a file larger than the limit of %d MiB", maxFile>>20), "keep large files in Git LFS")
	default:
		err = hint.With(fmt.Errorf("this push is not well formed: %w", err), "`git fsck --strict` finds the cause")
	}
	return nil, errors.Join(err, s.Remove())
}

func (s *Stage) git(args ...string) command {
	c := s.unbounded(args...).with("GIT_ALLOC_LIMIT=" + strconv.Itoa(maxFile+1))
	c.memory = maxMemory
	return c
}

// unbounded is for a command whose limits the owner's helpers and a local remote would inherit.
func (s *Stage) unbounded(args ...string) command {
	return s.mirror.git(args...).with("GIT_OBJECT_DIRECTORY=" + s.objects())
}

// ShowCommand returns the shell command by which the owner can print one of the stage's objects, less its name.
func (s *Stage) ShowCommand() string {
	return "GIT_OBJECT_DIRECTORY=" + render.Command([]string{s.objects(), "git", "--git-dir=" + s.mirror.repo(), "show"})
}

func (s *Stage) objects() string { return filepath.Join(s.dir, "objects") }

// Claim records, durably, that the stage holds all that is needed for the thing with the given name.
func (s *Stage) Claim(name string) error {
	return errors.Join(durable.WriteFile(filepath.Join(s.dir, "claims", name), nil, 0o600),
		durable.SyncDir(s.dir), durable.SyncDir(filepath.Dir(s.dir)))
}

// Claimed returns the stage that has a claim, if any has.
func (m *Mirror) Claimed(name string) (stage *Stage, found bool) {
	for _, dir := range children(filepath.Join(m.dir, "staged")) {
		if _, err := os.Stat(filepath.Join(dir, "claims", name)); err == nil {
			return &Stage{m, dir}, true
		}
	}
	return nil, false
}

// Remove deletes the stage, its claims first.
func (s *Stage) Remove() error {
	return errors.Join(os.RemoveAll(filepath.Join(s.dir, "claims")), os.RemoveAll(s.dir))
}

// Size returns the bytes that the stage takes.
func (s *Stage) Size() int64 { return sizeOf(s.dir) }
