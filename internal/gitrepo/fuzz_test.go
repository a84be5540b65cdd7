package gitrepo_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"porta/internal/gitrepo"
	"porta/test/gittest"
)

// FuzzConfig holds that git finds the same settings in whatever porta reads, and that an edit changes only its own key.
func FuzzConfig(f *testing.F) {
	for seed := range 8 {
		f.Add([]byte(configText().Example(seed)))
	}
	gittest.Home(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		config, err := gitrepo.ParseConfig(text)
		if err != nil {
			return
		}
		// Releases of git differ on whether a tab within a value stays one.
		same := func(a, b gitrepo.Entry) bool {
			return a.Key == b.Key && slices.Equal(strings.Fields(a.Value), strings.Fields(b.Value))
		}
		if want, err := gitReads(text); err != nil || !slices.EqualFunc(config, want, same) {
			t.Fatalf("got %q; git has %q, %v", config, want, err)
		}
		if again, err := gitrepo.ParseConfig(config.Encode()); err != nil || !slices.Equal(again, config) {
			t.Fatalf("%q is encoded as %q, %v", config, config.Encode(), err)
		}
		want := slices.Concat(config[min(1, len(config)):], gitrepo.Config{{Key: "s.new", Value: "v"}})
		edited, err := gitrepo.Rewrite(text, gitrepo.Diff(config, want))
		if got, unread := gitrepo.ParseConfig(edited); err != nil || unread != nil || !reflect.DeepEqual(got.Values(), want.Values()) {
			t.Fatalf("it became %q (%v, %v), want %q", edited, err, unread, want)
		}
	})
}

// FuzzIndex holds that any index, split or whole, is refused or is a set in which each path can be found, and a cut one is refused.
func FuzzIndex(f *testing.F) {
	dir := gittest.Home(f)
	index := filepath.Join(dir, ".git", "index")
	for _, script := range []string{
		"git init -q; mkdir d; touch a b d/c; git add a b d", "git update-index --skip-worktree a --index-version 4",
		"git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q --cached b",
	} {
		gittest.Sh(f, dir, script)
		seed, err := os.ReadFile(index)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
		f.Add(bytes.Replace(seed, []byte("a\x00"), []byte("z\x00"), 1))
	}
	repo, _ := gitrepo.At(dir)
	f.Fuzz(func(t *testing.T, data []byte) {
		tracked := func(data []byte) (gitrepo.Paths, error) {
			if err := os.WriteFile(index, data, 0o600); err != nil {
				t.Fatal(err)
			}
			return repo.Tracked()
		}
		paths, err := tracked(data)
		if err != nil {
			return
		}
		if slices.ContainsFunc(paths, func(path string) bool { return !paths.Has(path) }) || !gitrepo.SameStaged(data, data) {
			t.Fatalf("the paths are %q", paths)
		}
		if _, err := tracked(data[:len(data)-1]); err == nil {
			t.Fatal("it was read without its last byte")
		}
	})
}
