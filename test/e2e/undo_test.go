//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"porta/internal/paths"
	"porta/internal/snapshot"
	"porta/internal/state"
	"porta/test/model"
	"porta/test/rig"
	"porta/test/tree"
)

// undoable returns a repository with two committed files, an untracked one and an ignored one.
func undoable(w *rig.World) *rig.World {
	w.Write("main.go", "package main\n")
	w.Write("docs/guide.md", "A guide.\n")
	w.Write(".gitignore", "*.local\nvendor\n")
	w.Repo()
	w.Write("notes.txt", "the owner's notes\n")
	w.Write("settings.local", "theme = dark\n")
	return w
}

type listedRun struct {
	ID, Ending, Undoes string
	Changed            bool
}

func listRuns(w *rig.World) []listedRun {
	w.Helper()
	return rig.Decode[[]listedRun](w.Porta("runs", "--json").OK())
}

func wantContent(w *rig.World, path, want string) {
	w.Helper()
	if got := w.Read(path); got != want {
		w.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

// startUntilTold starts a run that does script and then waits. Its end is left to the caller.
func startUntilTold(w *rig.World, script string) (porta *os.Process, wait func() rig.Result) {
	cmd := w.Command("porta", "run", "--", "sh", "-c", script+"; touch reached; until [ -e told ]; do sleep 0.05; done; rm reached told")
	wait = w.Start(cmd)
	w.Eventually("the run has done its work", func() bool { return w.Exists("reached") })
	return cmd.Process, wait
}

func TestUndoIsExactAndCanBeUndone(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t).In("../spaces and àccents").Unprivileged())
	w.Shell("mkdir empty && ln -s notes.txt link && chmod 600 notes.txt").OK()
	before := tree.Read(t, w.Workspace)
	w.Run(`echo more >> main.go && git commit -qam Edit && git switch -qc other && git gc -q && rm -r docs empty link &&
		mkdir -p locked/in && echo x > "locked/in/$(printf 'odd\377\nname')" && chmod 0 locked/in locked && chmod +x notes.txt && mkfifo pipe`).OK()
	after := tree.Read(t, w.Workspace)

	w.Porta("undo").OK().Says("took back run")
	before.Require(t, w.Workspace)
	w.Porta("undo").OK().Says("took back the undo")
	after.Require(t, w.Workspace)
	runs := listRuns(w)
	if len(runs) != 3 || runs[0].Undoes != runs[1].ID || runs[1].Undoes != runs[2].ID {
		t.Fatalf("got %+v", runs)
	}
	w.Porta("undo", runs[2].ID).OK()
	before.Require(t, w.Workspace)
	w.Porta("undo", runs[2].ID).OK().Says("nothing is left to undo")
}

func TestUndoBringsBackANestedRepositoryAndAnIgnoredFile(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Write("vendor/lib/work.c", "int unpushed;\n")
	w.Write("vendor/settings.local", "port = 1\n")
	commit := w.In("vendor/lib").Repo().Shell("git rev-parse HEAD").OK().Line()
	before := tree.Read(t, w.Workspace)
	w.Run("rm -rf vendor").OK().Says("it deleted 3 files of yours", "vendor/lib/.git", "vendor/settings.local")
	w.Porta("undo").OK()
	before.Require(t, w.Workspace)
	w.Shell("git -C vendor/lib fsck && git -C vendor/lib rev-parse HEAD").OK().Says(commit)
}

func TestUndoRestoresAnUntrackedFileThatWasCopiedOver(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Run("cp main.go notes.txt && echo wanted > new.txt && rm docs/guide.md").OK()
	wantContent(w, "notes.txt", "package main\n")
	w.Porta("undo", "--", "missing").Exits(1).Says("nothing at missing")
	w.In("docs").Porta("undo", "--", "../notes.txt").OK()
	wantContent(w, "notes.txt", "the owner's notes\n")
	w.Porta("undo", "--", "docs").OK()
	wantContent(w, "docs/guide.md", "A guide.\n")
	wantContent(w, "new.txt", "wanted\n")
}

func TestUndoGoesBackToTheStepBeforeAReset(t *testing.T) {
	t.Parallel()
	model.Each(t, func(t *testing.T, agent model.Agent) {
		t.Parallel()
		w := undoable(rig.New(t))
		m := model.New(t, model.Script{Commands: []string{
			"echo one > first.txt",
			"echo 'an hour of work' >> main.go; echo draft > draft.txt; mkdir -p .vscode; echo '{}' > .vscode/tasks.json",
			// From a file, so that it is the checkpoints that are tested and not the guard.
			"printf 'git re%s --hard; git cl%s -fd draft.txt .vscode' set ean > /tmp/tidy; sh /tmp/tidy",
		}})
		w.Env = append(w.Env, agent.KeyVar+"="+model.Key)
		w.Trust(agent.Config(m))
		before := tree.Read(t, w.Workspace)
		w.Porta(append([]string{"run", "--"}, agent.Command("Work.")...)...).OK()
		wantContent(w, "main.go", "package main\n")

		w.Porta("report").OK().Says("echo one > first.txt", "an hour of work")
		w.Porta("diff", "--step", "3").OK().Says("-an hour of work", "deleted  draft.txt").Omits("first.txt")
		w.Porta("undo", "--step", "9").Exits(1).Says("no step 9")
		w.Porta("undo", "--step", "2").OK().Says("left .vscode/tasks.json")
		wantContent(w, "main.go", "package main\nan hour of work\n")
		wantContent(w, "draft.txt", "draft\n")
		if w.Exists(".vscode/tasks.json") {
			t.Fatal("a planted file came back")
		}
		w.Porta("undo", "--step", "0").OK()
		before.Require(t, w.Workspace)
	})
}

func TestWithNoModelStepsAreTakenOnATimer(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	_, wait := startUntilTold(w, "echo work >> main.go; trap 'git reset -q --hard' EXIT")
	w.Porta("undo").Exits(1).Says("a run is already going on")
	w.Eventually("a step is taken", func() bool {
		time.Sleep(500 * time.Millisecond)
		return strings.Contains(w.Porta("diff").OK().Stdout, "+work")
	})
	w.Write("told", "")
	wait().OK()
	wantContent(w, "main.go", "package main\n")
	w.Porta("undo", "--step", "1", "--", "main.go").OK()
	wantContent(w, "main.go", "package main\nwork\n")
}

func TestUndoSparesWhatTheOwnerChangedSince(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Run("echo run > main.go && echo run > notes.txt && mkdir made && echo run > made/file").OK()
	w.Write("main.go", "owner\n")
	w.Write("docs/guide.md", "owner\n")
	w.Write("made/own", "owner\n")
	now := tree.Read(t, w.Workspace)
	w.Porta("undo").Exits(1).Says("main.go: it changed after the run", "--force").Omits("guide.md")
	now.Require(t, w.Workspace)

	run := listRuns(w)[0].ID
	w.Porta("undo", "--keep").OK().Says("left main.go", "left made")
	wantContent(w, "main.go", "owner\n")
	wantContent(w, "notes.txt", "the owner's notes\n")
	w.Porta("undo", run, "--force").OK()
	wantContent(w, "main.go", "package main\n")
	wantContent(w, "docs/guide.md", "owner\n")
	wantContent(w, "made/own", "owner\n")
	w.Porta("undo").OK()
	wantContent(w, "main.go", "owner\n")
}

func TestUndoKeepsTheObjectsThatTheOwnersNewBranchNeeds(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Run("echo run >> main.go && git commit -qam 'By the run'").OK()
	index := w.Read(".git/index")
	w.Shell("touch -d '1 hour ago' docs/guide.md && git status && git branch keep").OK()
	if w.Read(".git/index") == index {
		t.Fatal("git status should have rewritten the index")
	}
	w.Porta("undo").OK()
	w.Shell("git log --format=%s").OK().Omits("By the run")
	w.Shell("git fsck && git diff --quiet HEAD && git show keep").OK().Says("By the run", "+run")
}

func TestUndoLeavesWhatTheOwnerStagedIfTheRunOnlyLooked(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Run("touch -d '1 hour ago' main.go && git status && rm docs/guide.md").OK()
	w.Shell("git add notes.txt").OK()
	w.Porta("undo").OK()
	if got := w.Shell("git status -s").OK().Line(); got != "A  notes.txt" {
		t.Fatal(got)
	}
}

func TestUndoStartsInAWorkspaceThatTheRunShut(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("notes.txt", "The owner's.\n")
	w = w.Unprivileged()
	before := tree.Read(t, w.Workspace)
	w.Run("chmod 0 notes.txt .").OK().Says("shut you out")
	w.Porta("undo").OK()
	before.Require(t, w.Workspace)
}

func TestUndoCoversWriteFolders(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Write("../build/old.o", "old")
	w.Trust("[sandbox]\nwrite = [\"../build\"]\n")
	before := tree.Read(t, w.Path("../build"))
	w.Run("rm ../build/old.o && echo new > ../build/new.o").OK().Says("../build/old.o")
	w.Porta("undo").OK()
	before.Require(t, w.Path("../build"))
}

func TestUndoReplacesASymlinkAndDoesNotFollowIt(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	outside := filepath.Join(w.Home, "outside")
	w.Write(outside+"/guide.md", "not the workspace's")
	before, untouched := tree.Read(t, w.Workspace), tree.Read(t, outside)
	w.Run("rm -r docs notes.txt && ln -s " + outside + " docs && ln -s " + outside + "/guide.md notes.txt").OK()
	w.Porta("undo", "--", "docs/guide.md").OK()
	w.Porta("undo", "--step", "0").OK()
	before.Require(t, w.Workspace)
	untouched.Require(t, outside)
}

func TestHiddenFilesAreNeverStoredAndGoBackWithTheirFolder(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Write("config/.env", "KEY=hidden-1") // Too short to be compressed.
	w.Write("config/plain", "KEY=stored-2")
	before := tree.Read(t, w.Workspace)
	w.Run("mv config moved").OK()
	w.Porta("undo").OK()
	before.Require(t, w.Workspace)

	w.Write("later/.env", "KEY=hidden-3")
	w.Porta("undo").OK()
	wantContent(w, "moved/.env", "KEY=hidden-1")
	w.Shell("cat "+w.State()+"/workspaces/*/checkpoints/*.pack").OK().Says("stored-2").Omits("hidden-1", "hidden-3")
}

func TestAFileTooLargeToKeepIsNamedAndReadOnly(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Write("huge.bin", "")
	w.Must(os.Truncate(w.Path("huge.bin"), snapshot.MaxFileSize+1))
	run := w.Run("echo started >&2; echo x >> notes.txt && ! (echo x >> huge.bin) && ! rm huge.bin").OK()
	if named := strings.Index(run.Stderr, "huge.bin is too large to keep"); named < 0 || named > strings.Index(run.Stderr, "started") {
		t.Fatal(run.Stderr)
	}

	w.Run(fmt.Sprint("truncate -s ", snapshot.MaxFileSize+1, " made.bin")).OK()
	w.Porta("undo").Exits(1).Says("made.bin: it is too large to keep")
	if w.Porta("undo", "--force").OK(); w.Exists("made.bin") || !w.Exists("huge.bin") {
		t.Fatal("only the run's own file should be gone")
	}
}

func TestUndoInAWorktreeLeavesItsSiblingsWork(t *testing.T) {
	t.Parallel()
	for _, runIn := range []string{"linked", "project"} {
		t.Run(runIn, func(t *testing.T) {
			t.Parallel()
			w := undoable(rig.New(t))
			w.Shell("git worktree add -q ../linked -b topic/linked && git worktree add -q ../sibling && git branch spare && git pack-refs --all").OK()
			own, sibling := w.In("../"+runIn), w.In("../sibling")
			const state = "git symbolic-ref HEAD && git rev-parse HEAD spare && git reflog && git ls-files -s && git status -s && cat main.go"
			before := own.Shell(state).OK().Stdout

			_, wait := startUntilTold(own, `echo run >> main.go && git commit -qam 'By the run' && git switch -qc side &&
				git rm -qr docs && git commit -qm 'On the side' && git branch -D spare`)
			sibling.Shell("echo during > during && git add during && git commit -qm During && git tag theirs").OK()
			own.Write("told", "")
			wait().OK().Says("made 2 commits")
			sibling.Shell("echo after > after && git add after && git commit -qm After").OK()
			theirs := sibling.Shell("git log --stat && git status -s && git rev-parse theirs").OK().Stdout

			own.Porta("undo").OK()
			if got := own.Shell(state).OK().Stdout; got != before {
				t.Fatalf("got\n%s\nwant\n%s", got, before)
			}
			own.Shell("git rev-parse --verify -q side").Fails()
			sibling.Shell("git fsck && git log --stat && git status -s && git rev-parse theirs").OK().Says(theirs)
			own.Porta("undo").OK()
			own.Shell("git log --format=%s").OK().Says("By the run", "On the side")
		})
	}
}

func TestAKilledRunCanBeUndone(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	before := tree.Read(t, w.Workspace)
	kill := func() {
		porta, wait := startUntilTold(w, "rm -r docs notes.txt; echo run > main.go")
		time.Sleep(time.Second) // Long enough for a sign of life, on however busy a machine.
		w.Must(porta.Kill())
		wait().Fails()
	}
	kill()
	w.Porta("undo").OK()
	before.Require(t, w.Workspace)

	kill()
	time.Sleep(time.Second)
	w.Write("main.go", "the owner's, since\n")
	w.Porta("report").OK().Says("killed", "notes.txt")
	w.Porta("undo").Exits(1).Says("main.go: it changed after the run")
}

// crowded returns a workspace that takes a while to restore. Its last file is 29/1499.
func crowded(w *rig.World) *rig.World {
	for i := range 1500 {
		w.Write(fmt.Sprintf("%02d/%d", i/50, i), fmt.Sprint(i))
	}
	return w
}

// killAnUndo has a run empty a crowded workspace, and kills the undo of that halfway.
func killAnUndo(w *rig.World) {
	for cutShort := false; !cutShort; {
		w.Run("rm -r ./*").OK()
		undo := w.Command("porta", "undo")
		wait := w.Start(undo)
		w.Eventually("the undo has begun", func() bool { return w.Exists("00/0") })
		_ = undo.Process.Kill() // It may have won the race, and is then tried again.
		wait()
		cutShort = !w.Exists("29/1499")
	}
}

// A run asks the database what was cut short only if it finds no mark that nothing was.
func TestARunFirstFinishesWhatWasKilled(t *testing.T) {
	t.Parallel()
	w := crowded(rig.New(t))
	mark := filepath.Join(state.Dir(w.State()).Workspace(w.Workspace), "settled")
	w.Run("true").OK()
	thisBoot, err := os.Readlink(mark)
	w.Must(err)

	porta, wait := startUntilTold(w, "echo planted > .envrc")
	w.Must(porta.Kill())
	wait().Fails()
	if paths.Exists(mark) {
		t.Fatal("a killed run left the mark")
	}
	w.Run("test ! -e .envrc").OK()

	killAnUndo(w)
	w.Must(os.RemoveAll(w.State() + "/unswept")) // As a power cut may.
	w.Must(os.Symlink(thisBoot, mark))           // Which fails if the undo left one.
	w.Run("test ! -e 29/1499").OK()              // The control: a mark of this boot is believed.
	w.Must(os.Remove(mark))
	w.Must(os.Symlink("another boot", mark))
	w.Run("test -e 29/1499").OK()
}

func TestAKilledUndoIsNotCountedToARunInAWorkspaceThatSharesItsFiles(t *testing.T) {
	t.Parallel()
	w := crowded(rig.New(t))
	other := w.In("../other")
	other.Trust(fmt.Sprintf("[sandbox]\nwrite = [%q]", w.Workspace))
	other.Run("true").OK()
	killAnUndo(w)
	other.Run("test -e " + w.Path("29/1499")).OK()
	if listRuns(other)[0].Changed {
		t.Fatal("the run's first checkpoint was taken before the undo had been finished")
	}
}

func TestAnUndoThatIsKilledIsFinished(t *testing.T) {
	t.Parallel()
	w := crowded(rig.New(t))
	before := tree.Read(t, w.Workspace)
	killAnUndo(w)
	w.Porta("undo").OK()
	before.Require(t, w.Workspace)
	w.Porta("undo", listRuns(w)[0].ID).OK()
	if w.Exists("00") {
		t.Fatal("the undo that was finished cannot be undone")
	}
}

func TestAFullDiskStopsARunAndSparesItsCheckpoints(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Write("../disk/.keep", "")
	w.Env = append(w.Env, "XDG_STATE_HOME="+w.Path("../disk"))
	namespace := "-m"
	if os.Getuid() != 0 {
		namespace = "-rm"
	}
	before := tree.Read(t, w.Workspace)
	const noise = "head -c 20000000 /dev/urandom > noise"
	w.Exec("unshare", namespace, "sh", "-c", `mount -t tmpfs -o size=12m,mode=700 tmpfs "$XDG_STATE_HOME" || exit
		porta run -- true; echo "with room $?"
		`+noise+`
		porta run -- touch started; echo "before $?"
		ls started
		rm noise
		porta run -- sh -c 'rm -r docs notes.txt; `+noise+`'; echo "during $?"
		rm noise
		porta undo`).OK().
		Says("with room 0", "before 125", "cannot access 'started'", "during 125", "the disk is full", "took back run")
	after := tree.Read(t, w.Workspace)
	if after["."] = before["."]; before.Diff(after) != "" { // The owner's own noise came and went.
		t.Fatal(before.Diff(after))
	}
}
