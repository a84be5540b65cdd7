package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"porta/internal/history"
	"porta/internal/paths"
	"porta/internal/render"
	"porta/internal/snapshot"
	"porta/internal/store"
)

// maxCompared is the size of the largest file that is compared line by line.
const maxCompared = 4 << 20

// A Difference is a changed file and how it changed.
type Difference struct {
	File
	// Notes tell what a patch cannot: a new mode or kind, or why there is no patch.
	Notes []string `json:"notes,omitempty"`
	Patch string   `json:"patch,omitempty"`
}

// A DiffRequest selects changes of one run.
type DiffRequest struct {
	Run  *store.Run
	Step int // 0 for the whole run
	// Paths, which are absolute, narrow it to what lies at or beneath them.
	Paths     []string
	NamesOnly bool
}

// Diff hands show what a run changed, a file at a time.
func (s Sources) Diff(d DiffRequest, show func(Difference) error) error {
	return s.Review(d.Run, func(r *Review) error {
		files, err := r.Files(d.Step)
		if err != nil {
			return err
		}
		for _, f := range files {
			if !d.covers(f.Path) && !d.covers(cmp.Or(f.From, f.Path)) {
				continue
			}
			difference := Difference{File: NewFile(f)}
			if !d.NamesOnly {
				if difference, err = r.Compare(f); err != nil {
					return err
				}
			}
			if err := show(difference); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d DiffRequest) covers(path string) bool {
	return len(d.Paths) == 0 ||
		slices.ContainsFunc(d.Paths, func(dir string) bool { return paths.Within(dir, filepath.Join(d.Run.Workspace, path)) })
}

func (d *Difference) compare(checkpoints *snapshot.Store, f history.File) error {
	note := func(format string, args ...any) { d.Notes = append(d.Notes, fmt.Sprintf(format, args...)) }
	switch both := f.Old.Exists() && f.New.Exists(); {
	case both && f.Old.Kind != f.New.Kind:
		note("was a %s, is now a %s", f.Old.Kind, f.New.Kind)
	case both && f.Old.Perm != f.New.Perm:
		note("mode %04o, was %04o", f.New.Perm, f.Old.Perm)
	case d.Kind != snapshot.File.String() && d.Kind != snapshot.Folder.String():
		note("a %s", d.Kind)
	}
	if why := max(f.Old.Omitted, f.New.Omitted); why != snapshot.Kept {
		note("its content is %s", why)
		return nil
	}
	if f.Old.Content == f.New.Content {
		return nil
	}
	labels := []string{"/dev/null", "/dev/null"}
	var texts [2][]byte
	for i, e := range []snapshot.Entry{f.Old, f.New} {
		if !e.HasContent() {
			continue
		}
		if e.Size > maxCompared {
			note("too large to compare: %s", sizes(f))
			return nil
		}
		data, err := checkpoints.Read(e)
		if err != nil {
			return err
		}
		if bytes.IndexByte(data, 0) >= 0 {
			note("binary: %s", sizes(f))
			return nil
		}
		labels[i], texts[i] = "ab"[i:i+1]+"/"+render.Line(f.Path), data
	}
	_, d.Patch, _ = strings.Cut(string(diff.Diff(labels[0], texts[0], labels[1], texts[1])), "\n") // Its first line repeats the labels.
	return nil
}

func sizes(f history.File) string {
	if !f.Old.Exists() || !f.New.Exists() {
		return Size(max(f.Old.Size, f.New.Size))
	}
	return Size(f.New.Size) + ", was " + Size(f.Old.Size)
}

// Write shows a difference: a line that names it, and its patch.
func (d Difference) Write(w io.Writer) error {
	heading := d.String()
	if len(d.Notes) > 0 {
		heading += " (" + strings.Join(d.Notes, "; ") + ")"
	}
	_, err := io.WriteString(w, heading+"\n"+render.Text(d.Patch))
	return err
}
