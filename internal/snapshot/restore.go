package snapshot

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"porta/internal/durable"
	"porta/internal/hint"
)

// A Plan is changes to make beneath Root, in the order of [Store.Changes]. In
// each, Old is what should be there now and New is what is to take its place.
type Plan struct {
	Root    string
	Changes []Change
}

// Plan returns what takes root from the checkpoint now to the checkpoint want at
// the paths that choose accepts. It adds what those cannot do without: the folders
// above them, and the removal of all that is in a folder which gives way to a file.
func (s *Store) Plan(root string, now, want ID, choose func(Change) bool) (Plan, error) {
	plan := Plan{Root: root}
	var missing []Change // folders above the current path that were not chosen, and are not there
	doomed := ""
	for c, err := range s.Changes(now, want) {
		if err != nil {
			return Plan{}, err
		}
		for len(missing) > 0 && !within(c.Path, missing[len(missing)-1].Path) {
			missing = missing[:len(missing)-1]
		}
		switch {
		case doomed != "" && within(c.Path, doomed):
			plan.Changes = append(plan.Changes, c)
		case choose(c):
			plan.Changes, missing = append(append(plan.Changes, missing...), c), nil
			if c.Old.Kind == Folder && c.New.Exists() && c.New.Kind != Folder {
				doomed = c.Path
			}
		case c.New.Kind == Folder && c.Old.Kind != Folder:
			missing = append(missing, c)
		}
	}
	return plan, nil
}

// A Leftover is a path that a restore did not change.
type Leftover struct {
	Root, Path string
	Why        error
}

// Why a restore leaves a path as it is.
var (
	ErrChanged  = errors.New("it changed meanwhile")
	ErrNotEmpty = errors.New("it holds files that are to stay")
	ErrHidden   = errors.New("it was hidden, so no checkpoint holds it")
	ErrNotKept  = errors.New("the checkpoint does not hold it")
)

// Restore carries out plans. A path that holds neither what its change calls old
// nor what it calls new is left alone, as is one that the system refuses to change;
// these are returned. A hidden file is never opened, replaced or removed: if it
// was carried off with its folder, it goes back by a rename.
//
// The plans are journalled first. If Restore is cut short by a crash or an error,
// every file is whole, old or new, and [Store.Finish] does the rest.
func (s *Store) Restore(plans ...Plan) ([]Leftover, error) {
	if !slices.ContainsFunc(plans, func(p Plan) bool { return len(p.Changes) > 0 }) {
		return nil, nil
	}
	lock, err := s.lockJournal()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	earlier, err := s.replay()
	if err != nil {
		return nil, err
	}
	j := journal{scratch: ".porta-" + rand.Text(), plans: plans}
	if err := durable.WriteFile(s.journalPath(), j.encode(), 0o600); err != nil {
		return nil, ExplainFull(err)
	}
	left, err := s.carryOut(j)
	return append(earlier, left...), err
}

// Interrupted reports whether a restore has begun and not ended.
func (s *Store) Interrupted() bool {
	_, err := os.Lstat(s.journalPath())
	return err == nil
}

// Finish completes a restore that was cut short, if there is one.
func (s *Store) Finish() ([]Leftover, error) {
	if !s.Interrupted() {
		return nil, nil
	}
	lock, err := s.lockJournal()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return s.replay()
}

func (s *Store) journalPath() string { return filepath.Join(s.dir, "journal") }

func (s *Store) lockJournal() (*flock.Flock, error) {
	lock := flock.New(s.journalPath() + ".lock")
	return lock, lock.Lock()
}

func (s *Store) replay() ([]Leftover, error) {
	data, err := os.ReadFile(s.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	j, err := decodeJournal(data)
	if err != nil {
		return nil, s.damaged(err)
	}
	return s.carryOut(j)
}

func (s *Store) carryOut(j journal) (left []Leftover, err error) {
	for _, plan := range j.plans {
		more, err := apply(s, plan, j.scratch)
		if isFull(err) {
			return nil, hint.With(fmt.Errorf("the disk filled up while restoring %s: %w", plan.Root, err),
				"free some space and try again; the restore goes on from where it stopped")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot restore %s: %w", plan.Root, err)
		}
		left = append(left, more...)
	}
	if err := os.Remove(s.journalPath()); err != nil {
		return nil, err
	}
	return left, durable.SyncDir(s.dir)
}

// A journal is a restore in progress.
type journal struct {
	scratch string // the name under which each file is written before it is renamed into place
	plans   []Plan
}

func (j journal) encode() []byte {
	b := appendString(nil, j.scratch)
	for _, plan := range j.plans {
		b = binary.AppendUvarint(appendString(b, plan.Root), uint64(len(plan.Changes)))
		for _, c := range plan.Changes {
			b = appendEntry(appendEntry(appendString(b, c.Path), &c.Old), &c.New)
		}
	}
	return b
}

func decodeJournal(data []byte) (journal, error) {
	d := decoder{rest: data}
	j := journal{scratch: d.string()}
	for len(d.rest) > 0 {
		plan := Plan{Root: d.string()}
		for n := d.number(); n > 0 && d.err == nil; n-- {
			plan.Changes = append(plan.Changes, Change{d.string(), d.entry(), d.entry()})
		}
		j.plans = append(j.plans, plan)
	}
	return j, d.err
}
