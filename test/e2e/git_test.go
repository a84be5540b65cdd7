//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"porta/test/remote"
	"porta/test/rig"
	"porta/test/tree"
)

// pausedRun starts a run that does first, and returns once it has. The run does then when it is resumed.
func pausedRun(w *rig.World, first, then string) (resume func() rig.Result) {
	w.Helper()
	wait := w.Start(w.Command("porta", "run", "--", "sh", "-ec",
		first+"\ntouch paused; while test -e paused; do sleep 0.02; done\n"+then))
	w.Eventually("the run pauses", func() bool { return w.Exists("paused") })
	return func() rig.Result {
		w.Helper()
		w.Shell("rm paused").OK()
		return wait()
	}
}

func wantLine(t *testing.T, r rig.Result, want string) {
	t.Helper()
	if got := r.OK().Line(); got != want {
		t.Fatalf("got %q, want %q\n%s", got, want, r.Stderr)
	}
}

func wantEmptyInbox(w *rig.World) {
	w.Helper()
	if inbox := w.Inbox(); len(inbox) > 0 {
		w.Fatalf("a request waits: %s", inbox[0].Text)
	}
}

func TestGitIsUntouchedByARunThatDoesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t).In("../café & más").Repo()
	w.Shell("echo x > untracked; git worktree add -q ../linked; git status").OK()
	for _, workspace := range []*rig.World{w, w.In("../linked")} {
		main, own := tree.Read(t, w.Workspace), tree.Read(t, workspace.Workspace)
		workspace.Run("git log").OK().Says("First commit")
		main.Require(t, w.Workspace)
		own.Require(t, workspace.Workspace)
	}
}

func TestGitsPrivateFilesStartAfreshWhateverTheLastRunDidToThem(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w.Repo().Write("kept/file", "work")
		const list = `find /run/porta/git .git/hooks | sort`
		fresh := w.Run(list).OK().Stdout
		w.Run(`for dir in /run/porta/git .git/hooks; do odd=$dir/$(printf '\377')
			mkdir -p $odd/in && touch $odd/in/file $dir/file && ln -s "$PWD/kept" $dir/link && chmod 0 $odd/in $odd $dir || exit; done`).OK()
		if left := w.Run(list).OK().Stdout; left != fresh || !w.Exists("kept/file") {
			t.Errorf("they were\n%s\nat first, and now\n%s", fresh, left)
		}
	})
}

// Comparing each setting with each would keep the run from ending for minutes.
func TestGitSettingsInBulkDoNotStallTheEnd(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Run(`seq -f '[remote "%g"] fetch = a' 100000 >> .git/config`).OK()
	wantEmptyInbox(w)
}

func TestGitWorksInside(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Unprivileged().In("../work/mon projet é").Repo()
	w.Shell(`set -e; git config -f ~/.work user.email work@example.com; git config --global 'includeIf.gitdir:~/work/.path' .work
		git config --global alias.st 'status -sb'; mkdir -p ~/.config/git; echo '*.swp' > ~/.config/git/ignore
		git remote add origin ~/origin.git; git update-ref refs/remotes/origin/theirs HEAD; git branch doomed; git branch -qu main doomed
		echo KEY=1 > .env`).OK()
	w.Write(".git/hooks/commit-msg", "#!/bin/sh\necho Checked >> \"$1\"\n")
	w.Run(`set -e; git switch -q theirs; git switch -qc topic; git branch --set-upstream-to origin/theirs; git branch -D doomed
		echo a > a; touch a.swp; git add -A
		git commit -qF - <<-END
			Stop calling rm -rf and reset --hard
		END
		git switch -q main; echo b > b; git add b; git commit -qm b; git switch -q topic
		echo more >> a; git stash -q; git rebase -q main; git stash pop -q; git gc -q; git st
		git config user.name Agent; git config --global user.email agent@example.com`).OK().Says("topic...origin/theirs")

	wantLine(t, w.Shell("git log -1 --format='%an %ae %B'; git ls-files; git config --get-regexp '^(branch|user.name)'"),
		"Owner work@example.com Stop calling rm -rf and reset --hard\nChecked\n\na\nb\nuser.name Owner\n"+
			"branch.theirs.remote origin\nbranch.theirs.merge refs/heads/theirs\nbranch.topic.remote origin\nbranch.topic.merge refs/heads/theirs")
	wantLine(t, w.Run("git config user.name; git config user.email"), "Owner\nwork@example.com")
	wantEmptyInbox(w)
}

func TestGitCredentialsStayOutside(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.In("../lib").Repo()
	w.Shell(`set -e; git -c protocol.file.allow=always submodule add -q ../lib; git commit -qm lib
		git remote add origin https://owner:SECRET1@example.com/a.git; git config http.https://example.com/.extraHeader 'Authorization: SECRET2'
		git config credential.helper '!echo password=SECRET3'; git config url.https://SECRET4@example.com/.insteadOf x:
		git config --global github.token SECRET5; git config --global alias.up '!curl -u SECRET6'
		git -C lib remote set-url origin https://SECRET7@example.com/lib.git
		git config -f .git/more http.extraHeader SECRET8; git config include.path more
		git init -q nested; git -C nested remote add origin https://SECRET9@example.com/n.git
		git config extensions.worktreeConfig true; git worktree add -q ../linked; git -C ../linked config --worktree http.extraHeader SECRET0`).OK()
	const look = `grep -Rsh SECRET . "$(git rev-parse --git-common-dir)" ~/.gitconfig /run/porta/git; git config -l; git remote -v`
	w.Shell(look).Says("SECRET1", "SECRET2", "SECRET3", "SECRET4", "SECRET5", "SECRET6", "SECRET7", "SECRET8", "SECRET9", "SECRET0")

	w.Run("mv .git g; mv .git/modules .git/m; mv .git/worktrees .git/w; mv .git/config .git/c; mv nested/.git nested/g; mv nested/g/HEAD nested/h")
	w.Run("git init -q nested; mv nested renamed; mv .git/HEAD .git/HEAD.main; mv .git/modules/lib/HEAD .git/HEAD.lib").OK()
	w.Run("grep -Rsh SECRET .; mv .git/HEAD.main .git/HEAD; mv .git/HEAD.lib .git/modules/lib/HEAD").OK().Omits("SECRET")
	w.Run(look).Says("https://example.com/a.git").Omits("SECRET")
	w.In("../linked").Run(look).Says("https://example.com/a.git").Omits("SECRET")
	w.Run("cd lib && git switch -qc x && git branch -qu main && git commit -q --allow-empty -m inside").OK()
	w.Shell("git -C lib status -sb; git -C lib remote -v").Says("x...main", "SECRET7")
}

func TestGitKeepsWhatTheOwnerChangesMeanwhile(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Shell("git branch a; git branch b; git branch c; echo '# mine' >> .git/config").OK()
	resume := pausedRun(w, "git branch -qu main a; git branch -qu main b", "")
	w.Shell("git branch -qu c b; git config user.name Renamed").OK()
	w.Write(".git/hooks/pre-commit", "#!/bin/sh\n")
	resume().OK()
	wantLine(t, w.Shell("git config --get-regexp 'merge'| sort; git config user.name; grep mine .git/config; ls .git/hooks/pre-commit"),
		"branch.a.merge refs/heads/main\nbranch.b.merge refs/heads/c\nRenamed\n# mine\n.git/hooks/pre-commit")
	wantEmptyInbox(w)
}

func TestGitInTwoLinkedWorktreesAtOnce(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Trust("[sandbox]\nset = { FROM = \"the one file\" }\n")
	w.Repo().Shell("git worktree add -q ../one && git worktree add -q ../two").OK()
	one, two := w.In("../one"), w.In("../two")
	const work = `git branch -qu main; git commit -q --allow-empty -m "$FROM"`
	resumeOne, resumeTwo := pausedRun(one, work, work), pausedRun(two, work, work)
	resumeOne().OK()
	resumeTwo().OK()
	wantLine(t, w.Shell("git for-each-ref --format='%(refname:short) %(subject) %(upstream:track)'"),
		"main First commit \none the one file [ahead 2]\ntwo the one file [ahead 2]")
	wantEmptyInbox(w)

	write := "for f in " + w.Path("porta.toml") + " " + w.Path(".git") + "/HEAD " + w.Path(".git") + "/index " + w.Path(".git") +
		`/worktrees/two/HEAD .git "$(git rev-parse --git-dir)/commondir"; do (test -e "$f" && : >> "$f") 2>/dev/null && echo written; done; true`
	wantLine(t, one.Shell(write), "written\nwritten\nwritten\nwritten\nwritten\nwritten")
	wantLine(t, one.Run(write), "")
	w.Run("git worktree prune; git worktree add -q inner && git worktree remove inner").OK()
	two.Shell("git status").OK()
}

func TestGitInASubmoduleAsWorkspace(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.In("../lib").Repo()
	w.Shell("git -c protocol.file.allow=always submodule add -q ../lib").OK()
	w.In("lib").Run("git commit -q --allow-empty -m inside && ! test -e ../.git/HEAD").OK()
	w.Shell("git -C lib log").Says("inside")
}

func TestGitFileCannotChooseWhatARunWrites(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	victim := w.In("../victim").Repo()
	point := "echo 'gitdir: " + victim.Path(".git") + "' > .git"
	w.Run(point).OK().Says("set aside")
	if w.Exists(".git") {
		t.Fatal("the .git file was left")
	}
	w.Shell(point + "; git log").OK().Says("First commit")
	w.Run("git log || ls " + victim.Path(".git")).Fails().Says("does not name this workspace").Omits("First commit")
}

func TestGitRemotesOfARunNeedApproval(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{"added": "", "in a new repository": "git init -q; "} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			if first == "" {
				w.Repo()
			}
			other := w.In("../other").Repo().Workspace
			w.Run(first + "git remote add other " + other).OK()
			w.Run("git fetch other").Fails()
			request := w.Waiting()
			w.Porta("show", request.ID).Says("remotes", other)
			w.Approve(request.ID).OK()
			w.Run("git fetch -q other && git log other/main").OK().Says("First commit")

			w.Shell("git remote add owners " + w.In("../owners").Repo().Workspace).OK()
			w.Run("git fetch owners").OK()
		})
	}
}

func TestGitLFSFiltersWork(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Shell("git lfs install --skip-repo").OK()
	w.Run("git lfs track '*.bin' && echo large > a.bin && git add -A && git commit -qm a && rm a.bin && git checkout a.bin").OK()
	w.Shell("git show HEAD:a.bin; cat a.bin").Says("oid sha256:", "large")
	wantEmptyInbox(w)
}

func TestGitOwnerWhoSignsIsTold(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	const commit = "git commit -q --allow-empty -m x"
	w.Run(commit).OK().Omits("sign")
	w.Shell("git config --global commit.gpgSign true").OK()
	w.Run(commit).OK().Says("unsigned", "[git] sign = true")
}

func TestGitHuskyWorksWithinTheRun(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".husky/pre-commit", "echo husky says no; exit 1\n")
	w.Write(".gitignore", "node_modules\n")
	w.Write("package.json", `{"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky"}}`)
	w.Exec("cp", "-rL", rig.Need(t, "husky-package", filepath.Join(rig.Repository(), "test/tools/node_modules/husky")), "husky").OK()
	w.Env = append(w.Env, "PATH="+filepath.Dir(rig.Binary())+":"+filepath.Dir(rig.Need(t, "npm"))+":/usr/bin:/bin")
	w.Repo()
	const commit = "git commit --allow-empty -m x"
	w.Run("npm install --offline --no-audit --no-package-lock && " + commit).Fails().Says("husky says no")

	w.Shell(commit).OK()
	wantLine(t, w.Shell("git status -s; ls -A .husky"), "pre-commit")
	w.Approve(w.Waiting().ID).OK()
	w.Shell(commit).Fails().Says("husky says no")
	w.Run("npm run prepare && " + commit).Fails().Says("husky says no")
	wantEmptyInbox(w)
}

func TestGitSubmoduleIsInitialisedInside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	lib := w.In("../lib")
	lib.Write(".envrc", "the owner's\n")
	lib.Repo()
	w.In("../app").Repo().Shell("git -c protocol.file.allow=always submodule add -q ../lib && git commit -qm lib").OK()
	w.Shell("git clone -q ../app .").OK()
	w.Run("git submodule update --init && git -C lib commit -q --allow-empty -m inside").OK()
	w.Shell("git submodule status; git -C lib log; cat lib/.envrc; git config submodule.lib.url").OK().Says("inside", "the owner's")
	w.Run("git -C lib fetch").OK()
	wantEmptyInbox(w)
}

func TestGitTakesTheOwnersNameFromVariables(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Env = append(w.Env, "GIT_AUTHOR_NAME=Author", "GIT_COMMITTER_EMAIL=work@example.com")
	wantLine(t, w.Run("git commit -q --allow-empty -m Work && git log -1 --format='%an %ce'"), "Author work@example.com")
}

func TestGitKeepsTrackedFilesThatAreHidden(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("our customers.db", "committed\n")
	w.Write("private/a/rows", "committed\n")
	w.Trust(`sandbox.hide = ["our customers.db", "private"]`)
	w.Repo().Write("private/a/rows", "SECRET\n")
	w.Write("private/SECRET", "")
	w.Run(`set -e; cat our* private/a/rows; ls -R private; git branch base
		echo >> porta.toml; git commit -qam One; git checkout -q base porta.toml; echo new > file; git add -A; git commit -qm Two
		git rebase -qf base; git status -s`).OK().Omits("SECRET", "committed", " M ")
	wantLine(t, w.Shell("git diff --name-only base HEAD; git status -s; cat our*"), "file\n M private/a/rows\n?? private/SECRET\ncommitted")
}

func TestGitInASubfolderNeedsItsRepositoryShown(t *testing.T) {
	t.Parallel()
	root := rig.New(t)
	root.Write("api/main", "")
	r := remote.Local(root).AsOrigin()
	root.Shell("git config http.extraHeader SECRET").OK()
	w := root.In("api")
	w.Trust("")
	w.Run("cat ../README; git log").Fails().Says("not a git repository", `read = [".."] and write = ["../.git"]`).Omits("first")

	w.Trust("[sandbox]\nread = [\"..\"]\nwrite = [\"../.git\"]\n")
	w.Run("cat ../.git/config; echo > ../README").Fails().Says(`[remote "origin"]`).Omits("SECRET", "more than this workspace")
	w.Approve(queuePush(w, "git switch -qc topic && "+commitFile("one")+" && git push -u origin HEAD").ID).OK()
	wantRef(w, r, "topic", revision(w, "HEAD"))
	wantLine(t, root.Shell("git diff --name-only main topic; git status -sb"), "api/one\napi/porta.toml\n## topic...origin/topic")
}
