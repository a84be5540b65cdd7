package report

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"porta/internal/history"
	"porta/internal/snapshot"
	"porta/internal/store"
)

// A Night is the account of a workspace's runs since some time, oldest first.
type Night struct {
	Workspace string       `json:"workspace"`
	Since     time.Time    `json:"since"`
	Runs      []*store.Run `json:"runs"`
	Findings
}

// Night reports on every run of a workspace that started at or after since. Undos are listed, and not summed.
func (s Sources) Night(ctx context.Context, workspace string, since time.Time) (*Night, error) {
	runs, err := store.Collect(s.Door.DB.Runs(ctx, store.RunFilter{Workspace: workspace, Since: since}))
	if err != nil {
		return nil, err
	}
	slices.Reverse(runs)
	n := &Night{Workspace: workspace, Since: since, Runs: append([]*store.Run{}, runs...), Findings: noFindings()}
	if n.Waiting, err = s.waiting(ctx, workspace); err != nil {
		return nil, err
	}
	changes := netChanges{at: map[string]int{}}
	err = s.inHistory(workspace, func(h *history.History) error {
		for _, run := range slices.DeleteFunc(runs, func(run *store.Run) bool { return run.Undoes != "" }) {
			r, _, err := s.fromLog(ctx, run)
			if err == nil {
				_, err = r.addChanges(h)
			}
			if err != nil {
				return err
			}
			n.add(r, &changes)
		}
		return nil
	})
	n.Files = append(n.Files, changes.list()...)
	n.Refused, n.Hidden, n.Notices = distinct(n.Refused), distinct(n.Hidden), distinct(n.Notices)
	return n, err
}

func (n *Night) add(r *Report, changes *netChanges) {
	for _, loss := range r.Deleted {
		switch earlier := changes.of(loss.Path); {
		case earlier.Change == history.Moved:
			n.Deleted = append(n.Deleted, Loss{earlier.From, earlier.movedBy})
		case earlier.Change != snapshot.Added:
			n.Deleted = append(n.Deleted, loss)
		}
	}
	changes.add(r.ID, r.Files)
	n.Commits, n.SetAside = append(n.Commits, r.Commits...), append(n.SetAside, r.SetAside...)
	n.Refused, n.Hidden, n.Notices = append(n.Refused, r.Refused...), append(n.Hidden, r.Hidden...), append(n.Notices, r.Notices...)
}

// netChanges sums the changes of successive runs, so that a file which one made
// and another deleted is no change, and one that moved is still known as the owner's.
type netChanges struct {
	changes []netChange    // One with no Change has cancelled out.
	at      map[string]int // by the path that each has now
}

type netChange struct {
	File
	movedBy string // the run that took it from where it began
}

func (n *netChanges) of(path string) netChange {
	if i, changed := n.at[path]; changed {
		return n.changes[i]
	}
	return netChange{}
}

func (n *netChanges) add(run string, files []File) {
	for _, f := range files {
		was := cmp.Or(f.From, f.Path)
		earlier := n.of(was)
		if earlier.Change != "" {
			n.changes[n.at[was]].Change = ""
			delete(n.at, was)
		}
		origin := cmp.Or(earlier.From, was)
		switch f.From = ""; {
		case earlier.Change == snapshot.Added && f.Change == snapshot.Deleted:
			continue
		case earlier.Change == snapshot.Added:
			f.Change = snapshot.Added
		case earlier.Change == snapshot.Deleted:
			f.Change = snapshot.Modified
		case f.Change == snapshot.Deleted:
			f.Path = origin
		case origin != f.Path:
			f.Change, f.From = history.Moved, origin
		case f.Change == history.Moved: // It is back where it began.
			continue
		}
		n.at[f.Path], n.changes = len(n.changes), append(n.changes, netChange{f, cmp.Or(earlier.movedBy, run)})
	}
}

func (n *netChanges) list() (files []File) {
	for _, c := range n.changes {
		if c.Change != "" {
			files = append(files, c.File)
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}
