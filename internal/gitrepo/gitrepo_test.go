//go:build linux

package gitrepo_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"porta/internal/gitrepo"
	"porta/test/gittest"
)

func TestFindFollowsOnlyLinksThatAreAnswered(t *testing.T) {
	dir := gittest.Home(t)
	gittest.Sh(t, dir, `
		repo main; repo lib; repo victim; mkdir main/deep
		git -C main worktree add -q ../linked; git -C victim worktree add -q ../victims-own
		git -C main submodule add -q ../lib
		mkdir gitfile symlink stolen
		echo "gitdir: $PWD/victim/.git" > gitfile/.git
		ln -s ../victim/.git symlink/.git
		cp victims-own/.git stolen/.git
		repo commondir; echo ../../victim/.git > commondir/.git/commondir
		mkdir -p forged/worktrees/w; echo "gitdir: worktrees/w" > forged/.git
		echo "$PWD/forged/.git" > forged/worktrees/w/gitdir; echo "$PWD/victim/.git" > forged/worktrees/w/commondir
		mkdir fifo; mkfifo fifo/.git`)
	git := dir + "/main/.git"
	want := map[string]gitrepo.Repo{
		"main/deep": {Root: dir + "/main", GitDir: git, CommonDir: git},
		"linked":    {Root: dir + "/linked", GitDir: git + "/worktrees/linked", CommonDir: git, Main: dir + "/main"},
		"main/lib":  {Root: dir + "/main/lib", GitDir: git + "/modules/lib", CommonDir: git + "/modules/lib"},
	}
	for _, name := range []string{"gitfile", "symlink", "stolen", "commondir", "forged", "fifo"} {
		want[name] = gitrepo.Repo{Root: dir + "/" + name}
	}
	for name, want := range want {
		if got, found := gitrepo.Find(filepath.Join(dir, name)); !found || got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestTrackedAgreesWithGit(t *testing.T) {
	for name, c := range map[string]struct{ init, then string }{
		"version 2": {},
		"version 3": {then: "git update-index --skip-worktree f1"},
		"version 4": {then: "git update-index --index-version 4"},
		"sha256":    {init: "--object-format=sha256"},
		"split":     {then: "git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q --cached f1* f77; touch new; echo x > f5; git add new f5"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := gittest.Home(t)
			listed := gittest.Sh(t, dir, "git init -q "+c.init+`
				long=$(printf %0200d 0); mkdir $long; touch $long/é "a b" $(seq -f f%g 300); git add .
				`+c.then+"\ngit ls-files -z")
			repo, _ := gitrepo.At(dir)
			got, err := repo.Tracked()
			if want := strings.Split(strings.TrimSuffix(listed, "\x00"), "\x00"); err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %d paths and %v, want %d", len(got), err, len(want))
			}

			read := func() []byte { data, _ := os.ReadFile(dir + "/.git/index"); return data }
			if name == "split" { // Refreshing one moves entries between its files.
				return
			}
			before := read()
			gittest.Sh(t, dir, "touch -d 2001-01-01 f2; git status")
			if after := read(); slices.Equal(before, after) || !gitrepo.SameStaged(before, after) {
				t.Error("a refreshed index should differ, and stage the same")
			}
			if gittest.Sh(t, dir, "git update-index --chmod=+x f2"); gitrepo.SameStaged(before, read()) {
				t.Error("a staged mode went unnoticed")
			}
			gittest.Sh(t, dir, "truncate -s 40 .git/index")
			if _, err := repo.Tracked(); err == nil {
				t.Error("a cut index was read")
			}
		})
	}
}

func configText() *rapid.Generator[string] {
	line := rapid.OneOf(
		rapid.SampledFrom([]string{"[core]", "[Core]\n", `[a "B.c"]`, `[a "q\"\\\x"]`, "[a.B]", `[a ""]`, `[a.b  "c"]`, "\n", "\r\n", " ; c\\\n", "#\n"}),
		rapid.Custom(func(t *rapid.T) string {
			parts := rapid.SliceOfN(rapid.SampledFrom([]string{"v", " ", `""`, `" #;"`, `\n`, `\"`, `\\`, "\\\n", "\\\r\n", "#", "[x]", "é", `"`, `\`}), 0, 4).Draw(t, "value")
			return rapid.SampledFrom([]string{"k", "\tK-2", "j "}).Draw(t, "key") + rapid.SampledFrom([]string{"=", " = ", "\n"}).Draw(t, "sign") +
				strings.Join(parts, "") + rapid.SampledFrom([]string{"\n", "\n", "\r\n", ""}).Draw(t, "end")
		}))
	return rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"[s]\n", "\ufeff[s]"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(line, 0, 6).Draw(t, "lines"), "")
	})
}

func gitReads(text []byte) (gitrepo.Config, error) {
	file := os.Getenv("HOME") + "/config"
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return nil, err
	}
	out, err := exec.Command("git", "config", "-z", "--list", "--file", file).Output()
	config := gitrepo.Config{}
	for item := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		key, value, hasValue := strings.Cut(item, "\n")
		if !hasValue {
			value = "true"
		}
		config = append(config, gitrepo.Entry{Key: gitrepo.Key(key), Value: value})
	}
	return config, err
}

func TestConfigHasTheOneReadingThatGitGivesIt(t *testing.T) {
	gittest.Home(t)
	for seed := range 400 {
		text := []byte(configText().Example(seed))
		want, gitErr := gitReads(text)
		got, err := gitrepo.ParseConfig(text)
		if (err == nil) != (gitErr == nil) || err == nil && !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; git has %q, %v", text, got, err, want, gitErr)
		}
		if again, _ := gitReads(got.Encode()); !slices.Equal(again, got) {
			t.Fatalf("%q is encoded as %q", got, got.Encode())
		}
	}
}

func TestRewriteTurnsAnyConfigIntoAnyOther(t *testing.T) {
	for seed := range 4000 {
		text := []byte(configText().Example(2 * seed))
		from, fromErr := gitrepo.ParseConfig(text)
		to, toErr := gitrepo.ParseConfig([]byte(configText().Example(2*seed + 1)))
		if fromErr != nil || toErr != nil {
			continue
		}
		to = append(to, from[:len(from)/2]...)
		rewritten, err := gitrepo.Rewrite(text, gitrepo.Diff(from, to))
		if got, parseErr := gitrepo.ParseConfig(rewritten); err != nil || parseErr != nil || !reflect.DeepEqual(got.Values(), to.Values()) {
			t.Fatalf("%q became %q (%v, %v), want %q", text, rewritten, err, parseErr, to)
		}
	}
}

func TestGlobalFollowsTheIncludesThatGitFollows(t *testing.T) {
	home := gittest.Home(t)
	for i, condition := range []string{
		"gitdir:~/work/", "gitdir:~/play/", "gitdir:work/app/.git", "gitdir/i:~/WORK/", "gitdir:./work/",
		"onbranch:ma*", "onbranch:topic/", "hasconfig:remote.*.url:https://example.com/**", "hasconfig:remote.*.url:ssh://**", "unknown:x",
	} {
		gittest.Sh(t, home, fmt.Sprintf(`git config -f %[1]d.inc seen.on %[1]d; git config --global 'includeIf.%s.path' %[1]d.inc`, i, condition))
	}
	want := gittest.Sh(t, home, "repo work/app; cd work/app; git remote add origin https://example.com/a/b; git config --get-all seen.on")
	repo, _ := gitrepo.At(home + "/work/app")
	config, err := repo.Global()
	if got := config.All("seen.on"); err != nil || len(got) < 5 || !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got %q, %v; git has %q", got, err, want)
	}
	gittest.Sh(t, home, "git config --global include.path .gitconfig")
	if _, err := repo.Global(); err == nil {
		t.Error("a cycle of includes was accepted")
	}
}

func TestPublic(t *testing.T) {
	for url, want := range map[string]string{
		"https://user:p@ss@example.com/a@b": "https://example.com/a@b",
		"https://token@example.com":         "https://example.com",
		"ssh://git:secret@example.com/a":    "ssh://git@example.com/a",
		"git@example.com:a/b":               "git@example.com:a/b",
	} {
		if got := gitrepo.Public(url); got != want {
			t.Errorf("%s: got %s", url, got)
		}
	}
}

func pinnedURLs(t *testing.T, state, workspace string) (urls []string) {
	t.Helper()
	pins, err := gitrepo.Pin(state, workspace)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range pins.Remotes {
		urls = append(urls, r.Fetch.Seen+" "+r.Fetch.Real+" "+r.Push[0].Real)
	}
	return urls
}

func TestPinTakesTheOwnersRemotes(t *testing.T) {
	home, state := gittest.Home(t), t.TempDir()
	gittest.Sh(t, home, `repo w; cd w
		git remote add origin https://token@example.com/acme/app
		git config --global url.ssh://git@example.com/.pushInsteadOf https://example.com/
		git config -f .gitmodules submodule.lib.url ../lib
		git config -f .gitmodules submodule.elsewhere.url https://other.example/secret
		git config -f .gitmodules submodule.local.url /home/owner/secret`)
	origin := "https://example.com/acme/app https://token@example.com/acme/app https://token@example.com/acme/app"
	lib := strings.ReplaceAll(origin, "app", "lib")
	if got := pinnedURLs(t, state, home+"/w"); !slices.Equal(got, []string{origin, lib}) {
		t.Errorf("first run: %q", got)
	}

	gittest.Sh(t, home+"/w", `git remote add fork https://example.com/fork; git remote add disk ../disk.git
		git remote add runs https://example.com/runs; git config porta.unapproved https://example.com/runs
		git config -f .gitmodules submodule.later.url ../later`)
	want := []string{
		origin, "https://example.com/fork https://example.com/fork ssh://git@example.com/fork",
		"../disk.git " + home + "/disk.git " + home + "/disk.git", lib,
	}
	if got := pinnedURLs(t, state, home+"/w"); !slices.Equal(got, want) {
		t.Errorf("later run: %q", got)
	}
}

func TestPinRefusesALinkThatWasLeftOver(t *testing.T) {
	home, state := gittest.Home(t), t.TempDir()
	gittest.Sh(t, home, "repo other; git -C other worktree add -q ../w; mv w/.git pointer; touch -d 2001-01-01 other/.git/worktrees/w/gitdir")
	for _, step := range []struct {
		script  string
		granted bool
	}{{"", false}, {"cp pointer w/.git", false}, {"touch -d tomorrow other/.git/worktrees/w/gitdir", true}} {
		gittest.Sh(t, home, step.script)
		if pins, err := gitrepo.Pin(state, home+"/w"); err != nil || pins.Repo.Verified() != step.granted {
			t.Fatalf("after %q: %+v, %v", step.script, pins.Repo, err)
		}
	}
}

func TestTrack(t *testing.T) {
	home := gittest.Home(t)
	commit := gittest.Sh(t, home, "repo o; git clone -q o w; git -C w switch -qc feat/x origin/main; git -C w rev-parse HEAD")
	push := gitrepo.Pushed{Remote: "origin", Ref: "refs/heads/feat/x", Commit: commit, Branch: "feat/x"}
	inode := gittest.Sh(t, home, "stat -c %i w/.git/config")
	if err := gitrepo.Track(home+"/w/.git", push); err != nil {
		t.Fatal(err)
	}
	if got := gittest.Sh(t, home+"/w", "git status -sb; stat -c %i .git/config"); got != "## feat/x...origin/feat/x\n"+inode {
		t.Errorf("after the push: %s", got)
	}

	gittest.Sh(t, home, "git -C w pack-refs --all")
	if err := gitrepo.Track(home+"/w/.git", gitrepo.Pushed{Remote: "origin", Ref: push.Ref}); err != nil {
		t.Fatal(err)
	}
	if got := gittest.Sh(t, home+"/w", "git branch -r"); strings.Contains(got, "feat") || !strings.Contains(got, "main") {
		t.Errorf("after the deletion: %s", got)
	}

	gittest.Sh(t, home, "mkdir outside; rm -rf w/.git/refs/remotes; ln -s ../../../outside w/.git/refs/remotes")
	if err := gitrepo.Track(home+"/w/.git", push); err == nil || gittest.Sh(t, home, "ls outside") != "" {
		t.Errorf("a ref was written through a symlink: %v", err)
	}
}
