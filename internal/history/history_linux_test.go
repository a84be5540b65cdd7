package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"porta/internal/snapshot"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a workspace with one file, and its open history.
type fixture struct {
	*History
	t         *testing.T
	root, dir string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, root: t.TempDir(), dir: filepath.Join(t.TempDir(), "workspace")}
	f.write("first")
	f.open()
	return f
}

func (f *fixture) open() {
	h, err := Open(f.dir)
	must(f.t, err)
	f.History = h
	f.t.Cleanup(func() { h.Close() })
}

func (f *fixture) write(content string) {
	must(f.t, os.WriteFile(filepath.Join(f.root, "file"), []byte(content), 0o644))
}

func (f *fixture) begin(id string, started time.Time) *Recording {
	setting := Setting{ID: id, Started: started, Workspace: snapshot.Path(f.root), Folders: Folders([]string{f.root}, nil)}
	r, err := f.Begin(f.t.Context(), setting, nil)
	must(f.t, err)
	f.t.Cleanup(func() { r.Close() })
	return r
}

func (f *fixture) end(r *Recording) *Run {
	must(f.t, errors.Join(r.Stop(f.t.Context()), r.Finish(f.t.Context(), false)))
	run, err := f.Find(r.Run().ID)
	must(f.t, err)
	return run
}

func (f *fixture) content(point Point) string { return f.contentAt(point, "file") }

func (f *fixture) contentAt(point Point, path string) string {
	e, err := f.Store.Lookup(point[0], path)
	must(f.t, err)
	data, err := f.Store.Read(e)
	must(f.t, err)
	return string(data)
}

func (f *fixture) steps(run *Run) (steps []string) {
	for _, step := range run.Steps {
		steps = append(steps, fmt.Sprint(step.Commands, f.content(step.After)))
	}
	return steps
}

func TestAStepIsCommandsOrAChange(t *testing.T) {
	f := newFixture(t)
	r := f.begin("run", time.Now())
	step := func() { must(t, r.Step(t.Context(), time.Now())) }
	step()
	must(t, r.Asked([]string{"ls", "pwd"}))
	step()
	f.write("unasked")
	step()
	f.write("unasked")
	step()
	must(t, r.Asked([]string{"edit"}))
	f.write("last")
	if got, want := f.steps(f.end(r)), []string{"[ls pwd]first", "[]unasked", "[edit]last"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

func TestAStepTrustsOldGitObjectsAndTheEndDoesNot(t *testing.T) {
	f := newFixture(t)
	put := func(content string, paths ...string) {
		for _, path := range paths {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(f.root, path)), 0o755))
			must(t, os.WriteFile(filepath.Join(f.root, path), []byte(content), 0o644))
		}
		time.Sleep(40 * time.Millisecond) // Any sooner, they are read again anyway.
	}
	const object, joined, added, lookalike = ".git/objects/ab/1", ".git/objects/cd/1", ".git/objects/cd/2", "objects/ab/1"
	put("old", object, joined, lookalike)
	r := f.begin("run", time.Now())
	put("new", object, joined, added, lookalike)
	must(t, r.Step(t.Context(), time.Now()))
	run := f.end(r)
	for path, want := range map[string]string{object: "old new", joined: "new new", added: "new new", lookalike: "new new"} {
		if got := f.contentAt(run.Steps[0].After, path) + " " + f.contentAt(run.After, path); got != want {
			t.Errorf("%s at the step and at the end: got %q, want %q", path, got, want)
		}
	}
}

func TestAKilledRunIsFinishedThoughItsFolderIsGone(t *testing.T) {
	f := newFixture(t)
	parent := t.TempDir()
	f.root = filepath.Join(parent, "project")
	must(t, os.Mkdir(f.root, 0o755))
	f.write("first")
	must(t, errors.Join(f.begin("run", time.Now()).Close(), os.RemoveAll(parent)))
	r, err := f.Resume("run")
	must(t, err)
	defer r.Close()
	if run := f.end(r); run.Final == nil || f.content(run.Before) != "first" {
		t.Fatalf("got %+v", run)
	}
}

func TestStepsPastTheirBudgetAreNamedAndNotKept(t *testing.T) {
	f := newFixture(t)
	r := f.begin("run", time.Now())
	r.ceiling = f.Store.Size()
	for _, content := range []string{"kept", "not kept"} {
		f.write(content)
		must(t, r.Step(t.Context(), time.Now()))
	}
	f.write("last")
	run := f.end(r)
	if _, err := run.afterStep(2); err == nil || !run.StepsCut || f.content(run.Steps[0].After)+f.content(run.Final) != "keptlast" {
		t.Fatalf("got %+v, error %v", run, err)
	}
}

func TestATornLogLosesOnlyItsLastLine(t *testing.T) {
	f := newFixture(t)
	r := f.begin("run", time.Now())
	f.write("second")
	must(t, r.Step(t.Context(), time.Now()))
	_, err := r.log.WriteString("\n" + `{"event":"stepped","poi`)
	must(t, errors.Join(err, r.Close()))
	f.write("third")
	if r, err = f.Resume("run"); err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if run := f.end(r); !slices.Equal(f.steps(run), []string{"[]second", "[]third"}) || run.Died.IsZero() {
		t.Fatalf("got %+v", run)
	}
}

func TestTheLatestRunIsTheLastWhateverTheClockSays(t *testing.T) {
	f := newFixture(t)
	f.end(f.begin("earlier", time.Now()))
	f.end(f.begin("later", time.Now().Add(-time.Hour)))
	if latest, err := f.Latest(); err != nil || latest.ID != "later" {
		t.Fatalf("got %+v, error %v", latest, err)
	}
}

func TestOldRunsAreForgottenAndTheirSpaceFreed(t *testing.T) {
	f := newFixture(t)
	r := f.begin("run", time.Now())
	f.write("second")
	f.end(r)
	for _, age := range []time.Duration{0, keepAlways + day, keepAtMost + day} {
		must(t, errors.Join(f.Close(), prune(f.dir, time.Now().Add(age))))
		f.open()
		switch run, err := f.Find("run"); {
		case age > keepAtMost && (!errors.Is(err, ErrNoCheckpoints) || f.Store.Size() != 0):
			t.Fatalf("%d bytes are left, error %v", f.Store.Size(), err)
		case age < keepAtMost && (err != nil || f.content(run.Before) != "first"):
			t.Fatalf("after %v: %v", age, err)
		}
	}
}

func TestPruningIsDueOnceADay(t *testing.T) {
	f := newFixture(t)
	var got []bool
	for i := range 4 {
		if i == 2 {
			must(t, os.Chtimes(filepath.Join(StoreDir(f.dir), "pruned"), time.Time{}, time.Now().Add(-day)))
		}
		due, err := claimPruning(f.dir)
		must(t, err)
		got = append(got, due)
	}
	if !slices.Equal(got, []bool{false, false, true, false}) {
		t.Fatal(got)
	}
}

func TestFoldersAreTheOutermost(t *testing.T) {
	got := Folders([]string{"/a/work", "/a", "/ab", "/a"}, []string{"/a/work/.env", "/c"})
	if fmt.Sprint(got) != "[{/a [{work/.env 0}]} {/ab []}]" {
		t.Fatal(got)
	}
}
