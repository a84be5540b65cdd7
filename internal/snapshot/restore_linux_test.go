package snapshot

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/test/tree"
)

func TestRestoreOfSomePaths(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a/b/wanted", "a/b/unwanted", "a.b", "other"} {
		f.write(name, "old")
	}
	before := f.take()
	must(t, os.RemoveAll(f.path("a")))
	f.write("a.b", "new")
	must(t, os.Remove(f.path("other")))
	f.write("other/in the way", "new")
	f.restore(before, "a/b/wanted", "other")
	if _, err := os.Lstat(f.path("a/b/unwanted")); err == nil || f.read("a/b/wanted")+f.read("other")+f.read("a.b") != "oldoldnew" {
		t.Fatal(tree.Read(t, f.root))
	}
}

func TestRestoreWritesThroughNoLink(t *testing.T) {
	outside := newFixture(t)
	outside.write("file", "new")
	f := newFixture(t)
	for _, name := range []string{"hard", "soft", "folder/file", "late/file"} {
		f.write(name, "old")
	}
	before := f.take()
	must(t, errors.Join(
		os.Remove(f.path("hard")), os.Link(outside.path("file"), f.path("hard")),
		os.Remove(f.path("soft")), os.Symlink(outside.path("file"), f.path("soft")),
		os.RemoveAll(f.path("folder")), os.Symlink(outside.root, f.path("folder"))))
	f.write("late/file", "new")
	plan := f.plan(before, Top)
	must(t, errors.Join(os.RemoveAll(f.path("late")), os.Symlink(outside.root, f.path("late"))))
	untouched := tree.Read(t, outside.root)

	left, err := f.store.Restore(plan)
	untouched.Require(t, outside.root)
	if err != nil || len(left) == 0 || left[len(left)-1].Path != "late/file" {
		t.Fatalf("left %v, error %v", left, err)
	}
	if got := f.read("hard") + f.read("soft") + f.read("folder/file"); got != "oldoldold" {
		t.Fatal(got)
	}
}

func TestRestoreLeavesWhatChangedAfterThePlan(t *testing.T) {
	f := newFixture(t)
	f.write("edited", "old")
	before := f.take()
	f.write("edited", "new")
	f.write("added", "new")
	plan := f.plan(before, Top)
	f.write("edited", "own")
	f.write("added", "own")
	left, err := f.store.Restore(plan)
	if err != nil || len(left) != 2 || !errors.Is(left[0].Why, ErrChanged) || f.read("edited")+f.read("added") != "ownown" {
		t.Fatalf("left %v, error %v", left, err)
	}
}

func TestHardLinksAndHolesComeBack(t *testing.T) {
	f := newFixture(t)
	f.write("a/file", "x")
	must(t, errors.Join(os.Link(f.path("a/file"), f.path("link")), os.Truncate(f.path("link"), 64*chunkSize)))
	want, before := tree.Read(t, f.root), f.take()
	must(t, os.RemoveAll(f.root))
	f.restore(before, Top)
	want.Require(t, f.root)
	var st syscall.Stat_t
	if must(t, syscall.Stat(f.path("link"), &st)); st.Nlink != 2 || st.Blocks*512 > 2*chunkSize {
		t.Fatalf("%d links, %d blocks", st.Nlink, st.Blocks)
	}
}

func TestRestoreGoesOnOnceTheDiskHasRoom(t *testing.T) {
	if !inNamespace(t, asRoot) {
		return
	}
	disk := fixtureAt(t, tmpfs(t, "2m"), t.TempDir())
	f := fixtureAt(t, disk.path("workspace"), t.TempDir())
	for i := range 10 {
		f.write(fmt.Sprint(i), noise(100_000))
	}
	want, before := tree.Read(t, f.root), f.take()
	must(t, os.RemoveAll(f.root))
	disk.write("junk", noise(1_500_000))
	if _, err := f.store.Restore(f.plan(before, Top)); !errors.Is(err, syscall.ENOSPC) || !f.store.Interrupted() {
		t.Fatal(err)
	}
	must(t, os.Remove(disk.path("junk")))
	if left, err := f.store.Finish(); err != nil || len(left) > 0 || f.store.Interrupted() {
		t.Fatalf("left %v, error %v", left, err)
	}
	want.Require(t, f.root)
}

func TestRestoreFinishesAfterAKill(t *testing.T) {
	if job := strings.Split(os.Getenv("SNAPSHOT_RESTORE"), "\n"); len(job) == 3 {
		var want ID
		must(t, want.UnmarshalText([]byte(job[2])))
		fixtureAt(t, job[0], job[1]).restore(want, Top)
		return
	}
	f := newFixture(t)
	const files = 600
	name := func(i int) string { return fmt.Sprintf("%02d/%03d", i/20, i) }
	for i := range files {
		f.write(name(i), fmt.Sprint(i))
	}
	want, before := tree.Read(t, f.root), f.take()
	for interrupted := 0; interrupted < 2; {
		for i := range files {
			if f.write(name(i), "spoilt"); i%2 == 0 {
				must(t, os.Remove(f.path(name(i))))
				f.write(name(i)+"/now a folder", "")
			}
		}
		child := again(t, "SNAPSHOT_RESTORE="+f.root+"\n"+f.store.dir+"\n"+before.String())
		must(t, child.Start())
		// Once while it removes, from the end, and once while it writes, from the start.
		reached := func() bool {
			if interrupted == 0 {
				_, err := os.Lstat(f.path(name(files-100) + "/now a folder"))
				return err != nil
			}
			data, _ := os.ReadFile(f.path(name(100)))
			return string(data) == "100"
		}
		for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(100 * time.Microsecond) {
			if time.Now().After(deadline) {
				t.Fatal("the restore did not get under way")
			}
		}
		_ = child.Process.Kill() // It may have won the race, and is then started again.
		_ = child.Wait()
		if f.store.Interrupted() {
			interrupted++
		}
		if left, err := f.store.Finish(); err != nil || len(left) > 0 {
			t.Fatalf("left %v, error %v", left, err)
		}
		want.Require(t, f.root)
	}
}
