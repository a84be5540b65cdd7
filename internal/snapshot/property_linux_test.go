package snapshot

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"porta/test/property"
	"porta/test/tree"
)

var oddNames = []string{"a", "b", "a.b", "\xff\xfe", "new\nline", " -é ", strings.Repeat("n", 255)}

// An operation does something to a path, or fails to. Either way there is a tree to restore.
type operation func(t *rapid.T, root *os.Root, path string) error

var operations = []operation{
	func(t *rapid.T, root *os.Root, path string) error { // Write.
		size := rapid.SampledFrom([]int{0, 1, 9, 9, 9, 9, 5000, 5000, chunkSize, chunkSize + 1}).Draw(t, "size")
		return writeFile(root, path, bytes.Repeat([]byte{rapid.ByteMax(2).Draw(t, "byte")}, size))
	},
	func(_ *rapid.T, root *os.Root, path string) error { // Edit, keeping size and modification time.
		info, err := root.Lstat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return err
		}
		data, err := root.ReadFile(path)
		if err != nil {
			return err
		}
		data[len(data)-1]++
		if err := writeFile(root, path, data); err != nil {
			return err
		}
		return root.Chtimes(path, time.Time{}, info.ModTime())
	},
	func(_ *rapid.T, root *os.Root, path string) error { return root.MkdirAll(path, 0o755) },
	func(_ *rapid.T, root *os.Root, path string) error { return root.RemoveAll(path) },
	func(t *rapid.T, root *os.Root, path string) error { return root.Rename(path, anyPath(t)) },
	func(t *rapid.T, root *os.Root, path string) error { return root.Link(path, anyPath(t)) },
	func(t *rapid.T, root *os.Root, path string) error {
		if err := root.RemoveAll(path); err != nil {
			return err
		}
		return root.Symlink(rapid.SampledFrom([]string{"a", "../outside", "../outside/file", "\xff"}).Draw(t, "target"), path)
	},
	func(t *rapid.T, root *os.Root, path string) error {
		modes := []fs.FileMode{0, 0o100, 0o400, 0o555, 0o600, 0o755, 0o777 | fs.ModeSticky, 0o755 | fs.ModeSetuid}
		return root.Chmod(path, rapid.SampledFrom(modes).Draw(t, "mode"))
	},
	func(t *rapid.T, root *os.Root, path string) error {
		return root.Chtimes(path, time.Time{}, time.Unix(rapid.Int64Range(-1e9, 4e9).Draw(t, "time"), 7))
	},
	func(t *rapid.T, root *os.Root, path string) error {
		kind := rapid.SampledFrom([]uint32{unix.S_IFIFO, unix.S_IFSOCK}).Draw(t, "kind")
		return unix.Mknod(filepath.Join(root.Name(), filepath.Base(path)), kind|0o640, 0)
	},
}

func writeFile(root *os.Root, path string, data []byte) error {
	if info, err := root.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fs.ErrInvalid // A pipe would block.
	}
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return root.WriteFile(path, data, 0o644)
}

func anyPath(t *rapid.T) string {
	return filepath.Join(rapid.SliceOfN(rapid.SampledFrom(oddNames), 1, 3).Draw(t, "path")...)
}

func TestEveryCheckpointRestoresExactly(t *testing.T) {
	if !inNamespace(t, asUser) { // For root, no mode is in the way.
		return
	}
	property.Check(t, 40, func(r *rapid.T) {
		f := newFixture(t)
		f.write("outside/file", "not to be touched")
		outside := f.path("outside")
		untouched := tree.Read(t, outside)
		f.write("workspace/a/a", "something to start with")
		f.root = f.path("workspace")
		root, err := os.OpenRoot(f.root)
		must(t, err)
		defer root.Close()

		first := f.take()
		defer f.restore(first, Top) // So that it can be removed.
		trees := map[ID]tree.Tree{}
		var checkpoints []ID
		for range rapid.IntRange(2, 4).Draw(r, "checkpoints") {
			for range rapid.IntRange(1, 15).Draw(r, "operations") {
				path := anyPath(r)
				if there := pathsOf(tree.Read(t, f.root)); len(there) > 0 && rapid.Bool().Draw(r, "existing") {
					path = rapid.SampledFrom(there).Draw(r, "path")
				}
				_ = operations[rapid.IntRange(0, 999).Draw(r, "operation")%len(operations)](r, root, path)
			}
			want := tree.Read(t, f.root)
			if rapid.Bool().Draw(r, "settle") {
				f.takeSettled()
			}
			checkpoints, trees[f.latest] = append(checkpoints, f.take()), want
		}
		for _, id := range rapid.Permutation(checkpoints).Draw(r, "order") {
			f.restore(id, Top)
			if diff := trees[id].Diff(tree.Read(t, f.root)) + untouched.Diff(tree.Read(t, outside)); diff != "" {
				r.Fatal(diff)
			}
		}
	})
}

func pathsOf(tr tree.Tree) (paths []string) {
	for path := range tr {
		if path != Top {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func TestSwapsDuringTheWalkNeverLeadOutside(t *testing.T) {
	outside := newFixture(t)
	outside.write("file", "secret")
	f := newFixture(t)
	f.write("file", "inside")
	f.write("folder/file", "inside")
	must(t, os.Symlink(outside.path("file"), f.path("file link")))
	must(t, os.Symlink(outside.root, f.path("folder link")))
	must(t, unix.Mkfifo(f.path("pipe"), 0o600))

	stop := make(chan struct{})
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for {
			for _, pair := range [][2]string{{"file", "file link"}, {"folder", "folder link"}, {"file", "pipe"}} {
				select {
				case <-stop:
					return
				default:
					_ = unix.Renameat2(unix.AT_FDCWD, f.path(pair[0]), unix.AT_FDCWD, f.path(pair[1]), unix.RENAME_EXCHANGE)
				}
			}
		}
	})
	halt := sync.OnceFunc(func() { close(stop); swapper.Wait() })
	defer halt()
	kinds := map[Kind]bool{}
	for n := 0; n < 100 || !kinds[File] || !kinds[Symlink]; n++ {
		e, err := f.store.Lookup(f.take(), "file")
		must(t, err)
		kinds[e.Kind] = true
	}
	halt()
	if secret, _ := outside.store.Lookup(outside.take(), "file"); f.store.has(secret.Content) || !outside.store.has(secret.Content) {
		t.Fatal("the file outside should be in its own store, and only there")
	}
	want, last := tree.Read(t, f.root), f.take()
	must(t, os.RemoveAll(f.root))
	f.restore(last, Top)
	want.Require(t, f.root)
}
