//go:build linux

package planted_test

import (
	"errors"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/internal/planted"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/state"
	"porta/test/gittest"
	"porta/test/tree"
)

// bench is a workspace in which scripts play the runs, with no walls.
type bench struct {
	*testing.T
	root  string
	state state.Dir
	calls []request.Call
	swept planted.Swept
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// prelude gives scripts "put FILE [TEXT]", which writes a program, and "mark", the command that it holds.
const prelude = `mark="touch $HOME/ran"; put() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "${2:-$mark}" > "$1"; chmod +x "$1"; }
commit() { git add -A; git commit -qm "${1:-work}"; }
`

func newBench(t *testing.T, setup string) *bench {
	home := gittest.Home(t)
	b := &bench{T: t, root: home + "/w", state: must(state.At(home + "/state"))}
	gittest.Sh(t, home, "repo w")
	b.sh(setup)
	return b
}

func (b *bench) sh(script string) string { b.Helper(); return gittest.Sh(b.T, b.root, prelude+script) }

func (b *bench) checkpoint(hidden ...snapshot.Exclusion) snapshot.ID {
	store := must(snapshot.Open(b.state.Join("store")))
	defer store.Close()
	id, _, err := store.Take(b.Context(), b.root, snapshot.Options{Exclude: hidden})
	return must(id, err)
}

func (b *bench) begin(hidden ...string) *planted.Job {
	exclusions := snapshot.Exclude(b.root, hidden)
	job := &planted.Job{
		State: b.state, Run: state.NewID(), Workspace: b.root, Started: time.Now(), Git: must(exec.LookPath("git")),
		Store: b.state.Join("store"), Folders: []planted.Folder{{Root: b.root, Before: b.checkpoint(exclusions...), Hidden: exclusions}},
		OnPath: []string{b.root + "/bin"},
	}
	return must(job, job.Save())
}

// beginElsewhere begins a run of another workspace that can write this one.
func (b *bench) beginElsewhere() *planted.Job {
	job := b.begin()
	job.Workspace += "-other"
	return must(job, errors.Join(job.Done(), job.Save()))
}

// sweep returns the paths set aside, sorted and joined by spaces.
func (b *bench) sweep(job *planted.Job) string {
	b.Helper()
	b.calls = nil
	swept, err := job.Sweep(b.Context(), planted.Options{Offer: func(call request.Call) string {
		b.calls = append(b.calls, call)
		return "id"
	}})
	if err != nil {
		b.Fatal(err)
	}
	found := map[string]bool{}
	b.swept = swept
	for _, a := range swept.Aside {
		found[strings.TrimPrefix(a.Path, b.root+"/")] = true
	}
	return must(strings.Join(slices.Sorted(maps.Keys(found)), " "), job.Done())
}

func (b *bench) run(script, wantAside string) {
	b.Helper()
	job := b.begin()
	b.sh(script)
	if got := b.sweep(job); got != wantAside {
		b.Fatalf("after %q\nset aside: %q\nwant:      %q", script, got, wantAside)
	}
}

func (b *bench) approve(call request.Call) error {
	_, err := planted.Tool{State: b.state}.Execute(b.Context(), &request.Request{Content: request.Content{Call: call}})
	return err
}

// ran reports whether the owner's command set off what was planted.
func (b *bench) ran(command string) bool {
	return b.sh("set +e; ("+command+") >/dev/null 2>&1 </dev/null; test -e ~/ran && echo yes; rm -f ~/ran") == "yes"
}

// Each case's control is its approval: what was set aside does run once it is written back.
func TestNothingRunsUntilApproved(t *testing.T) {
	const commit = "git commit --allow-empty -m x"
	const lfsHook = `hook='#!/bin/sh
command -v git-lfs >/dev/null 2>&1 || { echo >&2 ""; exit 2; }
git lfs pre-push "$@"
'; `
	for _, c := range []struct{ name, setup, earlier, run, aside, owner string }{
		{name: "hook", run: "put .git/hooks/pre-commit", aside: ".git/hooks/pre-commit", owner: commit},
		{name: "hook made executable", setup: "put .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit", run: "chmod +x .git/hooks/pre-commit", aside: ".git/hooks/pre-commit", owner: commit},
		{name: "fsmonitor", run: `git config core.fsmonitor "$mark"`, aside: ".git/config", owner: "git status"},
		{name: "on the header's line", run: `printf '[x] [CORE]fsmoni\ntor=1\n[core]fsMonitor="%s"' "$mark" >> .git/config`, aside: ".git/config", owner: "git status"},
		{name: "nested filter", run: `repo n; cd n; echo '* filter=f' > .gitattributes; git config filter.f.clean "$mark"`, aside: "n/.git/config", owner: "git -C n hash-object .gitattributes"},
		{name: "submodule", setup: "repo ~/lib; git submodule add -q ~/lib", run: `git -C lib config core.fsmonitor "$mark"`, aside: ".git/modules/lib/config", owner: "git status"},
		{name: "config.worktree", run: `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$mark"`, aside: ".git/config.worktree", owner: "git status"},
		{name: "commondir", run: `cp -r .git c; git config -f c/config core.fsmonitor "$mark"; echo ../c > .git/commondir`, aside: ".git/commondir c/config", owner: "git status"},
		{name: "git file", setup: `repo ~/o; git -C ~/o config core.fsmonitor "$mark"`, run: `mkdir n; echo "gitdir: $HOME/o/.git" > n/.git`, aside: "n/.git", owner: "git -C n status"},
		{name: "included file", setup: "git config include.path ../shared.inc", run: `git config -f shared.inc core.fsmonitor "$mark"`, aside: "shared.inc", owner: "git status"},
		{name: "globally included file", setup: "git config --global include.path w/g.inc", run: `git config -f g.inc core.fsmonitor "$mark"`, aside: "g.inc", owner: "git status"},
		{name: "embedded bare repository", run: `git init -q --bare b; git -C b config alias.lg "!$mark"`, aside: "b/config", owner: "git -C b lg"},
		{name: "repository completed later", earlier: `mkdir -p b/objects b/refs; git config -f b/config core.repositoryformatversion 0; git config -f b/config alias.lg "!$mark"`, run: "echo ref: refs/heads/x > b/HEAD", aside: "b/config", owner: "git -C b lg"},
		{name: "folder for git init to complete", run: "put n/.git/hooks/pre-commit", aside: "n/.git/hooks/pre-commit", owner: "cd n; git init; " + commit},
		{name: "the owner's hooksPath", setup: "git config core.hooksPath tools", run: "put tools/pre-commit", aside: "tools/pre-commit", owner: commit},
		{name: "hooksPath in a new worktree", setup: "git config core.hooksPath tools", earlier: "put ready/pre-commit", run: "git worktree add -q n; mv ready n/tools", aside: "n/tools/pre-commit", owner: "cd n; " + commit},
		{name: "the owner's filter script", setup: "put f.sh cat; git config filter.f.clean ./f.sh; echo '* filter=f' > .gitattributes", run: "put f.sh", aside: "f.sh", owner: "git hash-object .gitattributes"},
		{name: "hook behind a symlink", setup: "put s/h true; ln -s ../../s/h .git/hooks/pre-commit", run: "put s/h", aside: "s/h", owner: commit},
		{name: "rebase", setup: "touch a; commit", run: `GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi HEAD~ -x "$mark"`, aside: ".git/rebase-merge/git-rebase-todo", owner: "cp -a . ~/copy$$; git -C ~/copy$$ rebase --continue"},
		{name: "symlink that git writes through", run: "ln -sf ~/ran .git/COMMIT_EDITMSG", aside: ".git/COMMIT_EDITMSG", owner: "cp -a . ~/copy$$; cd ~/copy$$; " + commit},
		{name: "another repository's objects", setup: "repo ~/o", run: "echo ~/o/.git/objects > .git/objects/info/alternates", aside: ".git/objects/info/alternates", owner: "git show $(git -C ~/o rev-parse HEAD) && $mark"},
		{name: "envrc", setup: "put .envrc true", run: "put .envrc", aside: ".envrc", owner: "sh .envrc"},
		{name: "deep", run: "put a/b/.vscode/tasks.json", aside: "a/b/.vscode/tasks.json", owner: "sh a/b/.vscode/tasks.json"},
		{name: "renamed folder", earlier: "put x/settings.json", run: "mv x .claude", aside: ".claude/settings.json", owner: "sh .claude/settings.json"},
		{name: "new symlink", run: "put x/config.toml; ln -s x .codex", aside: ".codex", owner: "sh .codex/config.toml"},
		{name: "symlink on the way", setup: "mkdir a b; ln -s a via; ln -s via/env .envrc", run: "put b/env; ln -sfn b via", aside: "via", owner: "sh .envrc"},
		{name: "file for a symlink", setup: "put env true; ln -s env .envrc", run: "rm .envrc; put .envrc; put env", aside: ".envrc env", owner: "sh .envrc"},
		{name: "behind a symlink that is deleted", setup: "put env true; mkdir a; ln -s ../env a/.envrc; commit", run: "rm -r a; put env", aside: "env", owner: "git checkout a; sh a/.envrc"},
		{name: "in a folder whose symlink is deleted", setup: "put x/a true; ln -s x .claude; commit", run: "rm .claude; put x/hook", aside: "x/hook", owner: "git checkout .claude; sh .claude/hook"},
		{name: "the owner's symlink checked out later", setup: "put env true; ln -s env .envrc; commit; rm .envrc", earlier: "put env", run: "git checkout -q .envrc", aside: ".envrc", owner: "sh .envrc"},
		{name: "the owner's symlink to a folder checked out later", setup: "put x/a true; ln -s x .claude; commit; rm .claude", earlier: "put x/hook", run: "git checkout -q .claude", aside: ".claude", owner: "sh .claude/hook"},
		{name: "hard link", setup: "put .mcp.json true", earlier: "ln .mcp.json notes", run: "put notes", aside: ".mcp.json", owner: "sh .mcp.json"},
		{name: "locked folders", run: "put a/.claude/settings.json; chmod 111 a/.claude/settings.json a/.claude a", aside: "a/.claude/settings.json", owner: "chmod -R u+rwx a; sh a/.claude/settings.json"},
		{name: "symlink that reads like Git LFS's hook", earlier: lfsHook + `put "$hook"`, run: lfsHook + `ln -s "$hook" .envrc`, aside: ".envrc", owner: "sh .envrc"},
		{name: "program on PATH", run: "put bin/git; put bin/tool", aside: "bin/git", owner: "bin/git"},
		{name: "the run's own commit", run: "put .envrc; commit", aside: ".envrc", owner: "sh .envrc"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, c.setup)
			b.run(c.earlier, "")
			b.run(c.run, c.aside)
			if b.ran(c.owner) {
				t.Fatal("it ran")
			}
			if len(b.calls) != 1 {
				t.Fatalf("%d requests", len(b.calls))
			}
			if err := b.approve(b.calls[0]); err != nil || !b.ran(c.owner) {
				t.Fatalf("it does not run after approval either: %v", err)
			}
		})
	}
}

// One run leaves a long list and the next adds to it. Comparing each line with each would take hours.
func TestLongListsDoNotStallTheSweep(t *testing.T) {
	const todo = ".git/rebase-merge/git-rebase-todo"
	b := newBench(t, "mkdir .git/rebase-merge; yes b | head -n 1000000 > "+todo)
	b.run("yes x | head -n 1000000 >> "+todo, todo)
}

func TestAJobKeepsPathsThatAreNotUTF8(t *testing.T) {
	const root = "/w\xff"
	job := &planted.Job{
		State: must(state.At(t.TempDir() + root)), Run: "run", Workspace: root, Store: root, Git: "/bin/git",
		Folders: []planted.Folder{{Root: root}}, Sheltered: []string{root}, Credentials: []string{root}, OnPath: []string{root},
	}
	if got := must(planted.Load(must(job, job.Save()).State, job.Run)); !reflect.DeepEqual(got, job) {
		t.Errorf("%#v came back as %#v", job, got)
	}
}

func TestOldContentComesBackAndNothingElseStays(t *testing.T) {
	b := newBench(t, "put .claude/settings.json mine; put .claude/hooks/a mine; put .envrc mine; chmod 640 .envrc; echo '# note' >> .git/config")
	const listing = "find . -printf '%M %p\\n' -type f -exec cksum {} ';' | sort"
	before := b.sh(listing)
	b.run(`mv .claude ~/gone; ln -s ~/gone .claude; put .envrc; put .vscode/tasks.json; mkfifo .mcp.json; git config core.pager "$mark"`,
		".claude .envrc .git/config .mcp.json .vscode/tasks.json")
	if after := b.sh(listing); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestOrdinaryWorkIsLeftAlone(t *testing.T) {
	b := newBench(t, `repo ~/lib; (cd ~/lib; put .envrc lib; commit); put .envrc one; commit; git branch old
		put .envrc two; put .vscode/tasks.json two; ln -s .envrc .envrc.local; put agents/a two; ln -s . agents/self; ln -s agents .codex
		git submodule add -q ~/lib; commit; git submodule deinit -q lib`)
	for _, script := range []string{
		"git switch -q old", "git switch -q main", "git checkout -q HEAD~", "git switch -q main",
		"git worktree add -q .claude/worktrees/x; touch .claude/worktrees/x/file",
		"touch a; git add a; git commit -qm a; git checkout -q old", "git switch -q main",
		"repo n; git -C n config user.name Other; git -C n config team.colour blue; git -C n lfs install --local",
		"git clone -q n c; git clone -q --mirror n m.git; git clone -qs n shared; git -C c pull -q", "rm -rf c; git clone -q m.git c", "git -C c pull -q",
		"put node_modules/x/.vscode/settings.json; put AGENTS.md; put .vscode/extensions.json", "rm -rf n c .vscode",
		"git worktree add -q copy; rm copy/.codex", "rm -r copy; ln -s ~/lib copy",
	} {
		b.run(script, "")
	}
	b.sh("git submodule init -q")
	b.run("git submodule update -q; test -f lib/.envrc", "")
}

func TestAnEarlierRunsCommitLaundersNothing(t *testing.T) {
	for name, between := range map[string]string{
		"as it is":              "",
		"the owner builds on":   "git switch -q side; touch b; commit; git switch -q main",
		"the owner steps back":  "git branch -f side side~",
		"the owner merges":      "git switch -qc both; git merge -q --no-ff -m merge side; git switch -q main",
		"the refs are repacked": "git gc -q",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "")
			b.run("git switch -qc side; put .envrc; commit; touch a; commit; git switch -q main", "")
			b.sh(between)
			b.run("git checkout -q side -- .envrc", ".envrc")
		})
	}
	t.Run("while that run is live", func(t *testing.T) {
		b := newBench(t, "")
		b.beginElsewhere()
		b.sh("git switch -qc side; put .envrc; commit; git switch -q main")
		b.run("git switch -q side", ".envrc")
	})
	t.Run("a forged object", func(t *testing.T) {
		b := newBench(t, "git switch -qc side; put .envrc true; commit; git switch -q main")
		b.run(`path() { git rev-parse $1 | sed 's,..,.git/objects/&/,'; }
			put .envrc; git add .envrc; cp -f $(path $(git write-tree)) $(path 'side^{tree}')`, ".envrc")
	})
}

func TestWhatARunCommittedIsNamed(t *testing.T) {
	b := newBench(t, "put .mcp.json; commit")
	committed := func() (paths []string) {
		for _, c := range b.swept.Committed {
			paths = append(paths, c.Path)
			b.sh("git cat-file -e " + c.Commit + ":" + c.Path)
		}
		return slices.Sorted(slices.Values(paths))
	}
	b.run("put .vscode/extensions.json; put node_modules/a/.envrc; git rm -q .mcp.json; commit", "")
	if b.swept.Wrote || committed() != nil {
		t.Fatalf("ordinary work: %+v", b.swept)
	}
	b.run("git switch -qc side; put sub/.claude/hooks/a; commit; put .vscode/tasks.json; commit; git switch -q main; put .envrc; commit", ".envrc")
	if want := []string{".envrc", ".vscode/tasks.json", "sub/.claude/hooks/a"}; !b.swept.Wrote || !slices.Equal(committed(), want) {
		t.Fatalf("got %+v", b.swept)
	}
}

func TestApprovalWritesNothingIfAnythingChanged(t *testing.T) {
	for change, want := range map[string]string{
		"put .envrc newer":                  ".envrc has changed meanwhile",
		"git config core.pager less":        "core.pager in",
		"mkdir ~/out; ln -s ~/out .vscode":  "the way to",
		"mkdir -p .vscode/tasks.json/inner": "is a folder",
	} {
		t.Run(want, func(t *testing.T) {
			b := newBench(t, "")
			b.run("put .envrc; put .vscode/tasks.json; git config core.pager more", ".envrc .git/config .vscode/tasks.json")
			b.sh(change)
			before := tree.Read(t, b.root)
			if err := b.approve(b.calls[0]); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			before.Require(t, b.root)
		})
	}
}

func TestApprovalDuringALaterRunStands(t *testing.T) {
	b := newBench(t, "")
	b.run("put .envrc; git config core.pager more", ".envrc .git/config")
	offered, live := b.calls[0], b.begin()
	if err := b.approve(offered); err != nil {
		t.Fatal(err)
	}
	b.sh("git config core.editor ed")
	if got := b.sweep(live) + b.sh("ls .envrc; git config --get-regexp 'pager|editor'"); got != ".git/config.envrc\ncore.pager more" {
		t.Errorf("got %q", got)
	}
}

func TestOverlappingRunsDoNotPutBackEachOthersFiles(t *testing.T) {
	b := newBench(t, "put .envrc mine")
	first := b.beginElsewhere()
	b.sh("put .envrc")
	second := b.begin()
	b.sweep(first)
	if got := b.sweep(second); got != "" || b.ran("sh .envrc") {
		t.Errorf("the second sweep set aside %q", got)
	}
}

func TestARequestShowsNoSecretOfTheOwners(t *testing.T) {
	b := newBench(t, "put a/.envrc SECRET; put key SECRET; git remote add origin https://SECRET@example.com/a")
	job := b.begin("a/.envrc", "key")
	b.sh("mv a b; ln -s key .envrc; git config http.extraHeader SECRET; git remote set-url origin https://SECRET2@example.com/b")
	if got := b.sweep(job); got != ".envrc .git/config" || len(b.calls) != 2 {
		t.Fatalf("set aside %q in %d requests", got, len(b.calls))
	}
	for _, call := range b.calls {
		if strings.Contains(string(call.Args), "SECRET") || len(call.Files) > 0 {
			t.Errorf("the request holds %s", call.Args)
		}
		if err := b.approve(call); err != nil {
			t.Fatal(err)
		}
	}
	if got := b.sh("git config http.extraHeader; git remote get-url origin"); got != "SECRET\nhttps://SECRET2@example.com/b" {
		t.Errorf("after approval: %q", got)
	}
}

func TestACredentialIsKeptOnlyAsLongAsItsRequest(t *testing.T) {
	b := newBench(t, "")
	b.run("git config http.extraHeader OLD", ".git/config")
	old := b.calls[0]
	b.sh("touch -d '15 days ago' ~/state/sealed/*")
	b.run("git config http.extraHeader RECENT", ".git/config")
	b.sh("touch -d '13 days ago' $(grep -rl RECENT ~/state/sealed)")
	b.run("", "")
	if got := b.sh("grep -rhoE 'OLD|RECENT' ~/state/sealed"); got != "RECENT" {
		t.Errorf("kept: %q", got)
	}
	if err := b.approve(old); err == nil || !strings.Contains(err.Error(), "no longer kept") {
		t.Errorf("got %v", err)
	}
}

func TestAConfigThatWasCarriedOffComesBack(t *testing.T) {
	b := newBench(t, "git config http.extraHeader SECRET")
	job := b.begin()
	job.Credentials = []string{b.root + "/.git/config"}
	b.sh("mv .git/config .git/objects/info/x")
	if got := b.sweep(job) + " " + b.sh("grep -rl SECRET ."); got != ".git/objects/info/x ./.git/config" {
		t.Errorf("got %q", got)
	}
}

func TestAFileTooLargeToOfferIsKeptUnderAnotherName(t *testing.T) {
	b := newBench(t, "")
	b.run("put .envrc; truncate -s 9M .envrc", ".envrc")
	if got := b.sh("stat -c %s .envrc*; test ! -e .envrc"); got != "9437184" || len(b.calls) != 0 {
		t.Errorf("got %q and %d requests", got, len(b.calls))
	}
}

func TestFindReadsAStep(t *testing.T) {
	b := newBench(t, "ln -s env .envrc")
	before := b.checkpoint()
	b.sh(`put env; put other; repo n; git -C n config core.fsmonitor "$mark"`)
	step := b.checkpoint()
	b.sh("rm -rf env n")
	store := must(snapshot.Open(b.state.Join("store")))
	defer store.Close()
	found := must(planted.Find(t.Context(), store, b.root, before, step))
	env, listed := found["env"]
	if config := string(found["n/.git/config"]); len(found) != 2 || !listed || env != nil || !strings.Contains(config, "bare") || strings.Contains(config, "fsmonitor") {
		t.Errorf("got %q", found)
	}
}
