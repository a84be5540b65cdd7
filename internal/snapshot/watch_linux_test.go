package snapshot

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Each case is compared with a checkpoint that had no watch.
func TestAWatchMissesNoWrite(t *testing.T) {
	f := newFixture(t)
	for i := range minWatchedFolder {
		f.write(fmt.Sprint("mount/objects/", i), "sound")
	}
	f.write("mount/zone/other", "other")
	object, zone, link := f.path("mount/objects/0"), f.path("mount/zone"), f.path("mount/zone/link")
	overwrite := func(path string) error { return os.WriteFile(path, []byte("wrong"), 0o644) }

	for _, c := range []struct {
		name  string
		run   func() error
		spare bool
	}{
		{"nothing", func() error { return nil }, true},
		{"a read", func() error { _, err := os.ReadFile(object); return err }, true},
		{"a write elsewhere", func() error { return overwrite(zone + "/other") }, true},
		{"a new file beyond the mount", func() error { return overwrite(f.path("new")) }, true},
		{"a write", func() error { return overwrite(object) }, false},
		{"a truncation", func() error { return os.Truncate(object, 3) }, false},
		{"a mode", func() error { return os.Chmod(object, 0o600) }, false},
		{"a time", func() error { return os.Chtimes(object, time.Time{}, time.Unix(1, 0)) }, false},
		{"a memory map", func() error { return writeThroughMap(object) }, false},
		{"a link that came and went", func() error {
			before, err := os.Stat(zone)
			return errors.Join(err, os.Link(object, link), overwrite(link), os.Remove(link), os.Chtimes(zone, time.Time{}, before.ModTime()))
		}, false},
		{"a link that stays", func() error { return errors.Join(os.Link(object, link), os.Rename(link, f.path("old"))) }, false},
		{"that link, now beyond the mount", func() error { return errors.Join(overwrite(f.path("old")), os.Remove(f.path("old"))) }, false},
	} {
		take := func(opt Options) (ID, int64) {
			time.Sleep(40 * time.Millisecond) // So that all has settled, and equal trees have equal IDs.
			opt.Progress = new(Progress)
			id, _, err := f.store.Take(t.Context(), f.root, opt)
			must(t, err)
			return id, opt.Progress.Files.Load()
		}
		watch := &Watch{Mount: "mount"}
		before, _ := take(Options{Survey: watch})
		watch.stop = listen(f.root, watch.folders) // Start would find too few files.
		must(t, c.run())
		got, looks := take(Options{Previous: before, Watch: watch})
		if want, _ := take(Options{Previous: before}); got != want {
			t.Errorf("%s: the watch changed the checkpoint", c.name)
		}
		if spared := looks < minWatchedFolder; spared != c.spare {
			t.Errorf("%s: looked at %d files", c.name, looks)
		}
	}
}

func writeThroughMap(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	data[0]++
	return unix.Munmap(data)
}
