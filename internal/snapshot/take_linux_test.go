package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"porta/internal/hint"
	"porta/test/tree"
)

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func TestAnUnchangedTreeIsNeitherReadNorWritten(t *testing.T) {
	f := newFixture(t)
	f.write("a/b", "one")
	first := f.takeSettled()
	store := tree.Read(t, f.store.dir)
	var progress Progress
	second, _, err := f.store.Take(t.Context(), f.root, Options{Previous: first, Progress: &progress})
	if err != nil || second != first || progress.Bytes.Load() != 0 || progress.Files.Load() != 2 {
		t.Fatalf("read %d bytes of %d files, error %v", progress.Bytes.Load(), progress.Files.Load(), err)
	}
	store.Require(t, f.store.dir)
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := newFixture(t)
	f.write("file", "one")
	info, err := os.Stat(f.path("file"))
	must(t, err)
	f.takeSettled()
	f.write("file", "two")
	must(t, os.Chtimes(f.path("file"), time.Time{}, info.ModTime()))
	if got := f.content(f.take(), "file"); got != "two" {
		t.Fatalf("got %q", got)
	}
}

// A write in the same tick of the clock as the one before leaves the change time as it was.
func TestAFileChangedAsTheWalkBeganIsReadAgain(t *testing.T) {
	changed := time.Unix(1000, 1)
	for _, c := range []struct {
		changed time.Time
		later   time.Duration
		settled bool
	}{
		{changed, -time.Hour, false},
		{changed, 10 * time.Millisecond, false},
		{changed, time.Second, true},
		{changed.Truncate(time.Second), time.Second, false},
		{changed.Truncate(time.Second), 3 * time.Second, true},
	} {
		e := Entry{Kind: File, Changed: c.changed}
		e.settled = (&walker{began: c.changed.Add(c.later)}).hasSettled(&e)
		if e.vouchesFor(&e) != c.settled {
			t.Errorf("%+v: got %v", c, !c.settled)
		}
	}
}

func TestChanges(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"edited", "gone/file", "mode", "same/file", "touched"} {
		f.write(name, name)
	}
	before := f.takeSettled()
	f.write("edited", "anew")
	f.write("new/file", "")
	must(t, errors.Join(os.RemoveAll(f.path("gone")), os.Chmod(f.path("mode"), 0o700),
		os.Chtimes(f.path("touched"), time.Time{}, time.Unix(1, 0))))
	var got []string
	for c, err := range f.store.Changes(before, f.take()) {
		must(t, err)
		got = append(got, fmt.Sprint(c.Op(), " ", c.Path))
	}
	want := []string{
		"touched .", "modified edited", "deleted gone", "deleted gone/file",
		"modified mode", "added new", "added new/file", "touched touched",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

func TestContentIsCompressedAndShared(t *testing.T) {
	f := newFixture(t)
	f.write("text", strings.Repeat("the same line again\n", 100_000))
	f.write("log", noise(3*chunkSize))
	f.write("copy", f.read("log"))
	f.take()
	f.write("log", f.read("log")+"one more line")
	f.take()
	if _, size := f.packs(); size > 3*chunkSize+20_000 {
		t.Fatalf("the store takes %d bytes", size)
	}
}

func TestHiddenFilesStayOutWhereverTheyGo(t *testing.T) {
	f := newFixture(t)
	f.write("config/.env", "KEY=secret")
	f.write("config/other", "harmless")
	f.write("keys/id", "KEY=secret")
	control := newFixture(t)
	control.root = f.root
	secret, err := control.store.Lookup(control.take(), "config/.env")
	must(t, err)

	f.exclude = Exclude(f.root, []string{"config/.env", "keys"})
	want, before := tree.Read(t, f.root), f.take()
	must(t, os.Rename(f.path("config"), f.path("moved")))
	f.write("config", "a file in the folder's place")
	after, moved := f.take(), tree.Read(t, f.root)
	f.restore(before, Top)
	want.Require(t, f.root)
	f.restore(after, Top)
	moved.Require(t, f.root)
	f.restore(before, Top)

	f.write("saved", "KEY=secret") // As an editor saves.
	must(t, os.Rename(f.path("saved"), f.path("config/.env")))
	f.restore(before, Top)
	if f.store.has(secret.Content) || !control.store.has(secret.Content) {
		t.Fatal("the secret should be stored only without the exclusion")
	}
}

func TestAHiddenFileDisplacesOneThatTookItsName(t *testing.T) {
	f := newFixture(t)
	f.write("config/.env", "the owner's")
	f.exclude = Exclude(f.root, []string{"config/.env"})
	before := f.take()
	must(t, os.Rename(f.path("config"), f.path("moved")))
	f.write("config/.env", "another")
	left, err := f.store.Restore(f.plan(before, Top))
	if err != nil || len(left) != 1 || f.read("config/.env") != "the owner's" || f.read("moved/.env") != "another" {
		t.Fatalf("left %v, error %v", left, err)
	}
}

func TestHolesAndFurtherLinksAreNotRead(t *testing.T) {
	f := newFixture(t)
	f.write("file", "")
	file, err := os.OpenFile(f.path("file"), os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("data"), MaxFileSize/2)
	must(t, errors.Join(err, file.Truncate(MaxFileSize), file.Close()))
	for i := range 20 {
		must(t, os.Link(f.path("file"), f.path(fmt.Sprint(i))))
	}
	bytesRead := func() (n int64) {
		accounts, err := os.ReadFile("/proc/self/io")
		must(t, err)
		_, err = fmt.Sscanf(string(accounts), "rchar: %d", &n)
		must(t, err)
		return n
	}
	start := bytesRead()
	e, err := f.store.Lookup(f.take(), "7")
	must(t, err)
	read := bytesRead() - start
	chunks, err := f.store.chunks(e)
	if err != nil || read > 4*chunkSize || slices.IndexFunc(chunks, func(id ID) bool { return !id.IsZero() }) != len(chunks)/2 {
		t.Fatalf("read %d bytes, error %v", read, err)
	}
}

func TestAFileTooLargeIsNamedAndFollowsItsFolder(t *testing.T) {
	f := newFixture(t)
	f.write("data/huge", "")
	must(t, os.Truncate(f.path("data/huge"), MaxFileSize+1))
	before := f.take()
	if want := []Gap{{"data/huge", MaxFileSize + 1, TooLarge}}; !slices.Equal(f.gaps, want) {
		t.Fatalf("got %v", f.gaps)
	}
	must(t, os.Rename(f.path("data"), f.path("moved")))
	f.restore(before, Top)
	must(t, os.Remove(f.path("data/huge")))
	left, err := f.store.Restore(f.plan(before, Top))
	if err != nil || len(left) != 1 || !errors.Is(left[0].Why, ErrNotKept) {
		t.Fatalf("left %v, error %v", left, err)
	}
}

func TestATreeDeeperThanAnyPath(t *testing.T) {
	f := newFixture(t)
	empty, nothing := f.take(), tree.Read(t, f.root)
	root, err := os.OpenRoot(f.root)
	must(t, err)
	defer root.Close()
	level := strings.Repeat("d", 19) + "/"
	deep := strings.Repeat(level, 300)
	must(t, errors.Join(root.MkdirAll(deep, 0o755), root.WriteFile(deep+"file", []byte("deep"), 0o644)))
	want, full := tree.Read(t, f.root), f.take()
	f.restore(empty, Top)
	nothing.Require(t, f.root)
	f.restore(full, Top)
	want.Require(t, f.root)

	must(t, root.MkdirAll(strings.Repeat(level, MaxPathLength/len(level)+5), 0o755))
	if f.take(); len(f.gaps) != 1 || f.gaps[0].Why != TooDeep {
		t.Fatalf("got %d gaps", len(f.gaps))
	}
}

func TestASymlinkIsNoRoot(t *testing.T) {
	f := newFixture(t)
	must(t, os.Symlink(t.TempDir(), f.path("link")))
	if _, _, err := f.store.Take(t.Context(), f.path("link"), Options{}); err == nil {
		t.Fatal("only the link would have been kept")
	}
}

func TestACancelledCheckpointLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.write("a", "one")
	f.write("b", "two")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _, err := f.store.Take(ctx, f.root, Options{Want: func(path string) bool {
		if path == "b" {
			cancel()
		}
		return true
	}})
	if count, _ := f.packs(); !errors.Is(err, context.Canceled) || count != 0 {
		t.Fatalf("%d packs, error %v", count, err)
	}
}

func TestAFullDiskLeavesEarlierCheckpointsIntact(t *testing.T) {
	if !inNamespace(t, asRoot) {
		return
	}
	f := fixtureAt(t, t.TempDir(), tmpfs(t, "2m"))
	f.write("file", noise(100_000))
	want, before := tree.Read(t, f.root), f.takeSettled()
	_, size := f.packs()
	f.write("file", noise(4<<20))
	_, _, err := f.store.Take(t.Context(), f.root, Options{Previous: before})
	if _, now := f.packs(); !errors.Is(err, syscall.ENOSPC) || hint.Of(err) == "" || now != size {
		t.Fatalf("the store went from %d to %d bytes, error %v", size, now, err)
	}
	must(t, os.Remove(f.path("file")))
	f.restore(before, Top)
	want.Require(t, f.root)
}

func TestManyWritersShareAStoreAndKeepItsPacksFew(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	var taken [3][20]ID
	for w := range taken {
		f := fixtureAt(t, t.TempDir(), dir)
		writers.Go(func() {
			for i := range taken[w] {
				f.write("file", fmt.Sprint(i))
				taken[w][i] = f.take()
			}
		})
	}
	reader := fixtureAt(t, t.TempDir(), dir)
	writers.Wait()
	for w := range taken {
		for i, id := range taken[w] {
			if got := reader.content(id, "file"); got != fmt.Sprint(i) {
				t.Fatalf("checkpoint %d holds %q", i, got)
			}
		}
	}
	// Writers that merge at the same moment leave copies, which the next checkpoint gathers.
	reader.write("file", "last")
	reader.take()
	if count, _ := reader.packs(); count > 2*maxSmallPacks {
		t.Fatalf("%d packs", count)
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "format"), []byte("porta checkpoints 2\n"), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "format 2") || hint.Of(err) != "upgrade porta" {
		t.Fatal(err)
	}
}

func TestDamageIsNeverRestored(t *testing.T) {
	f := newFixture(t)
	f.write("file", "precious")
	before := f.take()
	pack := f.store.packs[0].path
	data, err := os.ReadFile(pack)
	must(t, err)
	must(t, os.WriteFile(pack, []byte(strings.Replace(string(data), "precious", "spurious", 1)), 0o600))
	f.write("file", "newer")
	left, err := f.store.Restore(f.plan(before, Top))
	if err != nil || len(left) != 1 || !strings.Contains(left[0].Why.Error(), "damaged") || f.read("file") != "newer" {
		t.Fatalf("left %v, error %v", left, err)
	}
}

type retention struct {
	groups [][]ID
	kept   int
}

func (r *retention) Wanted() ([][]ID, error) { return r.groups, nil }
func (r *retention) Keep(groups int) error   { r.kept = groups; return nil }

func TestPruneKeepsWhatFits(t *testing.T) {
	f := newFixture(t)
	f.write("shared", noise(2*chunkSize))
	r := &retention{}
	var trees []tree.Tree
	for range 5 {
		f.write("own", noise(chunkSize))
		trees = slices.Insert(trees, 0, tree.Read(t, f.root))
		r.groups = slices.Insert(r.groups, 0, []ID{f.take()})
	}
	const budget = chunkSize * 3 / 2
	if must(t, Prune(f.store.dir, budget, r)); r.kept != 0 {
		t.Fatal("pruned a store that is open")
	}
	must(t, f.store.Close())
	must(t, os.WriteFile(filepath.Join(f.store.dir, "killed"+draftSuffix), []byte(noise(chunkSize)), 0o600))
	must(t, Prune(f.store.dir, budget, r))
	if _, size := f.packs(); r.kept != 2 || size > 4*chunkSize+10_000 {
		t.Fatalf("kept %d groups in %d bytes", r.kept, size)
	}
	for i := range r.kept {
		g := fixtureAt(t, t.TempDir(), f.store.dir)
		g.restore(r.groups[i][0], Top)
		trees[i].Require(t, g.root)
	}
}
