// Package tree describes a folder by reading it with the standard library alone,
// so that tests can hold porta's checkpoints to an account that is not their own.
package tree

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// A Tree gives, for each path, its type, mode, modification time and content.
type Tree map[string]string

// Read describes everything in dir.
func Read(tb testing.TB, dir string) Tree {
	tb.Helper()
	root, err := os.OpenRoot(dir)
	if err != nil {
		tb.Fatal(err)
	}
	defer root.Close()
	tree := Tree{}
	if err := tree.add(root, ".", "."); err != nil {
		tb.Fatal(err)
	}
	return tree
}

func (tree Tree) add(dir *os.Root, name, at string) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSymlink && info.Mode().Perm()&0o500 != 0o500 {
		if dir.Chmod(name, info.Mode()|0o500) == nil { // On a read-only mount it is read as it is.
			defer dir.Chmod(name, info.Mode()) //nolint:errcheck // It has just worked.
		}
	}
	var content string
	switch info.Mode().Type() {
	case 0:
		var data []byte
		data, err = dir.ReadFile(name)
		content = fmt.Sprintf("%d bytes %.8x", len(data), sha256.Sum256(data))
	case fs.ModeSymlink:
		content, err = dir.Readlink(name)
	case fs.ModeDir:
		err = tree.addChildren(dir, name, at)
	default:
	}
	tree[at] = fmt.Sprintf("%v %d %s", info.Mode(), info.ModTime().UnixNano(), content)
	return err
}

func (tree Tree) addChildren(parent *os.Root, name, at string) error {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if err == nil {
			err = tree.add(dir, entry.Name(), path.Join(at, entry.Name()))
		}
	}
	return err
}

// Diff says where got differs from tree, or "" if nowhere.
func (tree Tree) Diff(got Tree) string {
	all := maps.Clone(tree)
	maps.Copy(all, got)
	var out strings.Builder
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if tree[path] != got[path] && out.Len() < 4000 {
			fmt.Fprintf(&out, "%.200q\n\twant %q\n\tgot  %q\n", path, tree[path], got[path])
		}
	}
	return out.String()
}

// Require fails the test unless dir is exactly tree.
func (tree Tree) Require(tb testing.TB, dir string) {
	tb.Helper()
	if diff := tree.Diff(Read(tb, dir)); diff != "" {
		tb.Fatalf("%s is not as it was:\n%s", dir, diff)
	}
}
