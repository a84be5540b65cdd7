// Package snapshot takes checkpoints of a folder and puts them back.
//
// A checkpoint is a tree of content-addressed objects kept in pack files. Each
// entry also holds the inode and change time that it had, so the previous
// checkpoint is the next one's stat cache and there is no index to go stale.
//
// The folder is taken to be hostile and in motion: no path beneath it is ever
// resolved through a symlink, and nothing in it is written in place.
package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"porta/internal/durable"
	"porta/internal/hint"
)

const (
	// Format is the version of what a Store keeps.
	Format     = 1
	formatLine = "porta checkpoints %d\n"
)

// A Store holds checkpoints. Any number of goroutines and processes may use one at once.
type Store struct {
	dir  string
	lock *flock.Flock // shared while the store is open; only Prune takes it whole

	merging sync.Mutex
	mu      sync.RWMutex
	packs   []*pack // largest first
}

// Open opens the store in dir, making it if need be.
func Open(dir string) (*Store, error) {
	s, err := prepare(dir)
	if err != nil {
		return nil, err
	}
	if alone, _ := s.lock.TryLock(); alone { // A fault of the lock shows below.
		if err := errors.Join(s.removeDrafts(), s.lock.Unlock()); err != nil {
			return nil, err
		}
	}
	if err := s.lock.RLock(); err != nil {
		return nil, err
	}
	if err := s.refresh(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// prepare returns a store of a known format that is neither locked nor read yet.
func prepare(dir string) (*Store, error) {
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	marker := filepath.Join(dir, "format")
	line, err := os.ReadFile(marker)
	if errors.Is(err, fs.ErrNotExist) {
		return s, ExplainFull(durable.WriteFile(marker, fmt.Appendf(nil, formatLine, Format), 0o600))
	}
	if err != nil {
		return nil, err
	}
	var version int
	if _, err := fmt.Sscanf(string(line), formatLine, &version); err != nil {
		return nil, s.damaged(fmt.Errorf("%s names no format", marker))
	}
	if version != Format {
		return nil, hint.With(
			fmt.Errorf("the checkpoints in %s have format %d, and this porta knows format %d", dir, version, Format),
			"upgrade porta")
	}
	return s, nil
}

// removeDrafts removes what killed processes were writing.
func (s *Store) removeDrafts() error {
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), draftSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		}
	}
	return err
}

// Close releases the store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.packs {
		p.file.Close()
	}
	s.packs = nil
	return s.lock.Close()
}

// Size returns the bytes that the objects take, as far as this process has seen them.
func (s *Store) Size() (size int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.packs {
		size += p.size
	}
	return size
}

// refresh brings the open packs into line with the folder, which other processes add to and merge.
func (s *Store) refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		err := s.listPacks()
		if !errors.Is(err, errMerged) {
			return err
		}
	}
}

var errMerged = errors.New("a pack was merged into another")

func (s *Store) listPacks() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), packSuffix) || !file.Type().IsRegular() {
			continue
		}
		path := filepath.Join(s.dir, file.Name())
		listed[path] = true
		if slices.ContainsFunc(s.packs, func(p *pack) bool { return p.path == path }) {
			continue
		}
		p, err := openPack(path)
		if errors.Is(err, fs.ErrNotExist) {
			return errMerged
		}
		if err != nil {
			return s.damaged(err)
		}
		s.packs = append(s.packs, p)
	}
	s.packs = slices.DeleteFunc(s.packs, func(p *pack) bool {
		if !listed[p.path] {
			p.file.Close()
		}
		return !listed[p.path]
	})
	slices.SortFunc(s.packs, largestFirst)
	return nil
}

func (s *Store) damaged(cause error) error {
	return hint.With(fmt.Errorf("the checkpoints are damaged: %w", cause),
		"to start afresh and give up undoing earlier runs, remove %s", s.dir)
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// ExplainFull says so, with a hint, if err comes of a full disk.
func ExplainFull(err error) error {
	if !isFull(err) {
		return err
	}
	return hint.With(fmt.Errorf("the disk is full: %w", err), "free some space and try again; earlier checkpoints are intact")
}
