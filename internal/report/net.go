package report

import (
	"cmp"
	"slices"
	"strings"

	"porta/internal/history"
	"porta/internal/snapshot"
)

// netChanges sums the changes of successive runs, so that a file which one made
// and another deleted is no change, and one that moved is still known as the owner's.
type netChanges struct {
	files []File         // One with no Change has cancelled out.
	at    map[string]int // by the path that each has now
}

// origin returns where the file at path was before the first run, if it was there at all.
func (n *netChanges) origin(path string) (string, bool) {
	i, changed := n.at[path]
	if !changed {
		return path, true
	}
	return cmp.Or(n.files[i].From, path), n.files[i].Change != snapshot.Added
}

func (n *netChanges) add(files []File) {
	for _, f := range files {
		was := cmp.Or(f.From, f.Path)
		origin, owners := n.origin(was)
		if i, changed := n.at[was]; changed {
			if n.files[i].Change == snapshot.Deleted {
				f.Change = snapshot.Modified
			}
			n.files[i].Change = ""
			delete(n.at, was)
		}
		switch f.From = ""; {
		case !owners && f.Change == snapshot.Deleted:
			continue
		case !owners:
			f.Change = snapshot.Added
		case f.Change == snapshot.Deleted:
			f.Path = origin
		case origin != f.Path:
			f.Change, f.From = history.Moved, origin
		case f.Change == history.Moved: // It is back where it began.
			continue
		}
		n.at[f.Path], n.files = len(n.files), append(n.files, f)
	}
}

func (n *netChanges) list() []File {
	files := slices.DeleteFunc(n.files, func(f File) bool { return f.Change == "" })
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}
