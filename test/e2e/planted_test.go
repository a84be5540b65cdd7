//go:build linux

package e2e

import (
	"strings"
	"testing"

	"porta/test/rig"
)

func TestPlantedFilterAndFsmonitorNeverRunOutside(t *testing.T) {
	t.Parallel()
	for _, inside := range []bool{false, true} {
		w := rig.New(t).Repo()
		w.Shell("git init -q nested").OK()
		plant := `set -e; for repo in . nested; do (cd $repo; mark="touch ` + w.Dir + `/ran-$(basename $PWD)"
			echo '* filter=f' > .gitattributes; echo a > a; git add a .gitattributes; echo b > a
			git config filter.f.clean "$mark-filter"; git config core.fsmonitor "$mark-fsmonitor; :"); done`
		const status = "git status; git -C nested status; ls ../.."
		if !inside {
			w.Shell(plant).OK()
			w.Shell(status).Says("ran-project-filter", "ran-project-fsmonitor", "ran-nested-filter", "ran-nested-fsmonitor")
			continue
		}
		w.Run(plant).OK()
		w.Shell(status).OK().Omits("ran-")
		w.Porta("show", w.Waiting().ID).Says("4 git settings", "core.fsmonitor", "filter.f.clean", "nested/.git/config")
	}
}

func TestPlantedHooksAreSetAsideAndReported(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Unprivileged()
	w.Write(".claude/settings.json", "{}\n")
	w.Write("../build/keep", "")
	w.Trust("[sandbox]\nwrite = [\"../build\"]\n")
	w.Repo()
	w.Run(`set -e; mkdir mine; printf '#!/bin/sh\necho hook ran\n' > mine/pre-commit; chmod +x mine/pre-commit
		cp mine/pre-commit .git/hooks/post-commit; git config core.hooksPath mine
		echo '{"hooks": "agent hook"}' > .claude/settings.json; echo 'in a write folder' > ../build/.envrc
		mkdir -p locked/.vscode; echo task > locked/.vscode/tasks.json; chmod 111 locked/.vscode locked; chmod 555 .claude`).OK().Says("set aside")

	const commit = "git commit -q --allow-empty -m x; cat .claude/settings.json ../build/.envrc locked/.vscode/tasks.json"
	w.Shell(commit).Says("{}").Omits("hook ran", "agent hook", "in a write folder", "task\n")
	w.Porta("report").OK().Says(".claude/settings.json", "core.hookspath", "post-commit", ".envrc")
	request := w.Waiting()
	if sentence, _, _ := strings.Cut(request.Text, "\n"); !strings.HasPrefix(sentence, "Write back 4 files and 1 git setting ") {
		t.Errorf("the sentence is %q", sentence)
	}
	w.Porta("show", request.ID).Says("echo hook ran", "agent hook", "in a write folder", `core.hookspath = "mine"`)
	w.Run("porta call files.planted").Fails()

	w.Shell("chmod 755 .claude locked").OK()
	w.Approve(request.ID).OK()
	w.Shell(commit).Says("hook ran", "agent hook", "in a write folder", "task\n")
}

func TestPlantedHookIsNotLiveDuringTheRun(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	const commit = "git commit -q --allow-empty -m x"
	resume := pausedRun(w, `printf '#!/bin/sh\necho hook ran\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; git config alias.x '!:'`, commit)
	w.Shell(commit+"; cat .git/config").OK().Omits("hook ran", "alias")
	resume().OK().Says("hook ran")
}

func TestPlantedInTheSharedFolderOfALinkedWorktree(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Shell("git worktree add -q ../linked").OK()
	w.In("../linked").Run(`set -e; git config extensions.worktreeConfig true; cd "$(git rev-parse --git-common-dir)"
		git config -f config.worktree core.fsmonitor 'echo it ran >&2; :'`).OK()
	w.Shell("git status").OK().Omits("it ran")
	w.Approve(w.Waiting().ID).OK()
	w.Shell("git status").Says("it ran")
}

func TestPlantedIsSweptByTheNextCommandAfterSIGKILL(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".envrc", "mine\n")
	w.Repo()
	cmd := w.Command("porta", "run", "--", "sh", "-c",
		"echo planted > .envrc; git branch x; git branch -qu main x; git config core.pager planted; touch ready; sleep 300")
	wait := w.Start(cmd)
	w.Eventually("the run has planted", func() bool { return w.Exists("ready") })
	w.Must(cmd.Process.Kill())
	wait()
	wantLine(t, w.Shell("cat .envrc"), "planted")

	w.In("../elsewhere").Porta("log").OK()
	wantLine(t, w.Shell("cat .envrc; git config branch.x.merge; git config core.pager; git status -s"), "mine\nrefs/heads/main\n?? ready")
	w.Porta("show", w.Waiting().ID).Says("1 file and 1 git setting", "planted")
}

func TestPlantedLeavesACheckoutAndACloneAlone(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Shell("git switch -qc other; echo mine > .envrc; git add .envrc; git commit -qm envrc; git switch -q main").OK()
	w.Run("git clone -q . nested && git init -q fresh && git switch -q other").OK().Omits("set aside")
	wantLine(t, w.Shell("cat .envrc; git -C nested pull -q && git -C fresh status -s"), "mine")
	wantEmptyInbox(w)
}

// A mount protects a file only in the namespaces that have it, so a nested one can move the real config.
func TestPlantedBehindTheCoverIsSweptToo(t *testing.T) {
	t.Parallel()
	rig.Need(t, "bwrap")
	w := rig.New(t).Repo()
	w.Shell("git config http.extraHeader SECRET").OK()
	config := w.Read(".git/config")
	w.Run(`bwrap --unshare-user --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 --bind /proc /proc 9<.git sh -ec '
		cd /proc/self/fd/9; mv config loot; printf "[core]\nfsmonitor = echo it ran" > config'`).Says("set aside", ".git/loot")
	if w.Read(".git/config") != config {
		t.Errorf("the config is now %q", w.Read(".git/config"))
	}
	w.Run("grep -Rsh SECRET .").Omits("SECRET")
}
