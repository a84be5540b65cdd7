package history

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"porta/test/property"
	"porta/test/tree"
)

// scramble writes, removes and replaces a few paths. Each file that it writes names its author.
func (f *fixture) scramble(t *rapid.T, author string, least int) {
	for i := range rapid.IntRange(least, 5).Draw(t, author) {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3).Draw(t, "path")
		path := f.root
		for _, name := range names[:len(names)-1] {
			if path = filepath.Join(path, name); os.MkdirAll(path, 0o755) != nil {
				must(f.t, errors.Join(os.Remove(path), os.Mkdir(path, 0o755)))
			}
		}
		path = filepath.Join(path, names[len(names)-1])
		if must(f.t, os.RemoveAll(path)); rapid.IntRange(0, 2).Draw(t, "write") > 0 {
			must(f.t, os.WriteFile(path, fmt.Append(nil, author, i), 0o644))
		}
	}
}

// undo returns the id of the undo, or "" if it had nothing to do.
func (f *fixture) undo(run string, on OnConflict) (string, error) {
	u, err := f.PlanUndo(f.t.Context(), UndoOptions{Scope: Scope{Run: run}, ID: "undo-of-" + run, OnConflict: on})
	if err != nil || u.Empty() {
		return "", err
	}
	made, err := u.Apply(f.t.Context())
	must(f.t, err)
	return made.ID, nil
}

func TestNoUndoLosesTheOwnersLaterWork(t *testing.T) {
	property.Check(t, 60, func(r *rapid.T) {
		f := newFixture(t)
		defer f.Close()
		require := func(what string, want, got tree.Tree) {
			if diff := want.Diff(got); diff != "" {
				r.Fatalf("%s:\n%s", what, diff)
			}
		}
		f.scramble(r, "before", 0)
		before, recording := tree.Read(t, f.root), f.begin("run", time.Now())
		f.scramble(r, "run", 1)
		f.end(recording)
		after := tree.Read(t, f.root)
		f.scramble(r, "owner", 0)
		now := tree.Read(t, f.root)

		on := rapid.SampledFrom([]OnConflict{Refuse, Keep, Overwrite}).Draw(r, "on conflict")
		id, err := f.undo("run", on)
		undone := tree.Read(t, f.root)
		if _, refused := errors.AsType[*ConflictError](err); err != nil && (!refused || on != Refuse) {
			r.Fatal(err)
		}
		switch {
		case maps.Equal(after, now):
			require("with nothing changed since", before, undone)
		case id == "":
			require("with nothing undone", now, undone)
		}
		for path, is := range now {
			if isFile := strings.HasPrefix(is, "-"); isFile && is != after[path] && on != Overwrite && undone[path] != is {
				r.Fatalf("the owner's %s was lost", path)
			}
		}
		for path, was := range before {
			if isFile := strings.HasPrefix(was, "-"); isFile && was != after[path] && on == Overwrite && undone[path] != was {
				r.Fatalf("%s did not come back", path)
			}
		}
		if id != "" {
			_, err := f.undo(id, Refuse)
			must(t, err)
			require("after undoing the undo", now, tree.Read(t, f.root))
		}
	})
}
