package history

import (
	"iter"
	"path/filepath"
	"slices"

	"porta/internal/paths"
	"porta/internal/snapshot"
)

// changes yields every change between two points, with absolute paths.
func (h *History) changes(run *Run, from, to Point) iter.Seq2[snapshot.Change, error] {
	return func(yield func(snapshot.Change, error) bool) {
		for i, folder := range run.Folders {
			for c, err := range h.Store.Changes(from[i], to[i]) {
				if c.Path = folder.abs(c.Path); !yield(c, err) || err != nil {
					return
				}
			}
		}
	}
}

// Changed reports whether a run did more than touch files and let git refresh its caches.
func (h *History) Changed(run *Run) (bool, error) { return h.differ(run, run.Before, run.Last()) }

func (h *History) differ(run *Run, from, to Point) (bool, error) {
	for c, err := range h.changes(run, from, to) {
		if err != nil {
			return false, err
		}
		place := run.placeOf(c.Path)
		unreferenced := place.isObject() && c.Op() == snapshot.Added // If anything refers to it, that is a change too.
		if !unreferenced && !run.isSiblings(c.Path) && !h.isTrivial(place, c) {
			return true, nil
		}
	}
	return false, nil
}

// Moved is the op of a file that was deleted at one path and added, unchanged, at another.
const Moved snapshot.Op = "moved"

// A File is a change as a person would tell it.
type File struct {
	Op snapshot.Op
	// Path, and From for a file that moved, are relative to the workspace.
	Path, From string
	Old, New   snapshot.Entry
}

// Files returns what one step of a run changed or, for step 0, the whole run, in
// the order of their paths. It leaves out changes of time alone, folders that came or went with
// what they hold, and the inside of git's own folders.
func (h *History) Files(run *Run, step int) ([]File, error) {
	from, to := run.Before, run.Last()
	if step != 0 {
		var err error
		if to, err = run.afterStep(step); err != nil {
			return nil, err
		}
		from = run.upTo(step - 1)
	}
	return h.filesBetween(run, from, to)
}

// FilesAfter is Files for all that came after a step or, for step 0, the whole run.
func (h *History) FilesAfter(run *Run, step int) ([]File, error) {
	from, err := run.afterStep(step)
	if err != nil {
		return nil, err
	}
	return h.filesBetween(run, from, run.Last())
}

func (h *History) filesBetween(run *Run, from, to Point) ([]File, error) {
	var files []File
	for c, err := range h.changes(run, from, to) {
		if err != nil {
			return nil, err
		}
		op, place := c.Op(), run.placeOf(c.Path)
		implied := op == snapshot.Added && isFilled(c.New) || op == snapshot.Deleted && isFilled(c.Old)
		if op == snapshot.Touched || place.isInside() || implied && place.gitDir == "" {
			continue
		}
		files = append(files, File{Op: op, Path: run.Relative(c.Path), Old: c.Old, New: c.New})
	}
	return pairMoves(files), nil
}

func isFilled(e snapshot.Entry) bool { return e.Kind == snapshot.Folder && !e.Content.IsZero() }

// Relative returns an absolute path as seen from the workspace.
func (r *Run) Relative(path string) string {
	if relative, err := filepath.Rel(string(r.Workspace), path); err == nil {
		return relative
	}
	return path
}

// locate returns the folder that holds an absolute path, or -1, and the path within it.
func (r *Run) locate(abs string) (folder int, path string) {
	for i, f := range r.Folders {
		if root := string(f.Root); abs == root {
			return i, snapshot.Top
		} else if paths.Within(root, abs) {
			return i, abs[len(root)+1:]
		}
	}
	return -1, ""
}

func (h *History) lookup(run *Run, point Point, abs string) (snapshot.Entry, error) {
	i, path := run.locate(abs)
	if i < 0 {
		return snapshot.Entry{}, nil
	}
	return h.Store.Lookup(point[i], path)
}

// pairMoves joins each deletion to an addition of the same file, or else of the same bytes.
func pairMoves(files []File) []File {
	type likeness struct {
		kind    snapshot.Kind
		inode   uint64
		content snapshot.ID
	}
	gone := map[int]bool{}
	for _, byInode := range []bool{true, false} {
		like := func(e snapshot.Entry) (likeness, bool) {
			if byInode {
				return likeness{e.Kind, e.Inode, e.Content}, true
			}
			return likeness{e.Kind, 0, e.Content}, e.HasContent() && e.Size > 0
		}
		deleted := map[likeness][]int{}
		for i, f := range files {
			if key, ok := like(f.Old); ok && f.Op == snapshot.Deleted && !gone[i] {
				deleted[key] = append(deleted[key], i)
			}
		}
		for i, f := range files {
			key, ok := like(f.New)
			if !ok || f.Op != snapshot.Added || len(deleted[key]) == 0 {
				continue
			}
			j := deleted[key][0]
			// The inode of a deleted file is soon another's, so without bytes to compare it takes the name too.
			if f.New.HasContent() && f.New.Size > 0 || f.New.Name == files[j].Old.Name {
				files[i] = File{Moved, f.Path, files[j].Path, files[j].Old, f.New}
				gone[j], deleted[key] = true, deleted[key][1:]
			}
		}
	}
	i := -1
	return slices.DeleteFunc(files, func(File) bool { i++; return gone[i] })
}
