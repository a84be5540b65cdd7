package e2e

import (
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"porta/test/rig"
)

const viewSecret = "a-secret-of-the-owner"

// readEverything prints every file in the workspace, as far as it is able to.
const readEverything = "chmod -R u+rwX . 2>/dev/null; find . -type f -exec cat {} + | tr -d '\\0'"

func TestRunSeesItsFoldersAndNoMore(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Unprivileged().In("../mön projet [été]")
	for _, path := range []string{".env", "customers.db", "../datasets/.env", "../.ssh/id_ed25519", "../diary", "../build/.npmrc"} {
		w.Write(path, viewSecret)
	}
	w.Write(".env.test", "shown ")
	w.Write("../datasets/rows", "rows ")
	w.Env = append(w.Env, "CI=passed", "API_KEY="+viewSecret)
	w.Trust(`[sandbox]
		write = ["../build"]
		read  = ["~/datasets"]
		hide  = ["customers.db"]
		show  = [".env.test"]
		env   = ["CI"]
		set   = { MODE = "set" }`)

	w.Run(`cat .env.test ~/datasets/rows ../datasets/rows && echo $CI $MODE && echo made | tee here ../build/there`).OK().Says("shown rows rows passed set")
	w.Shell("cat here ../build/there").OK()
	w.Run("echo changed > ~/datasets/rows").Fails()
	w.Run("echo changed > .env || rm .env").Fails()
	for _, script := range []string{
		"cat .env", "cat customers.db", "cat ~/datasets/.env ../datasets/.env", "cat ../build/.npmrc", "cat ../.ssh/*", "cat ../diary", "env",
	} {
		w.Shell(script).Says(viewSecret)
		w.Run(script).Omits(viewSecret)
	}
	w.Porta("log").Says("file.hidden", "customers.db")
}

func TestNoRunUnhidesAFileForTheNext(t *testing.T) {
	for name, c := range map[string]struct{ script, next string }{
		"adding it to git":      {"git add -f app && git commit -qm Add", "."},
		"renaming its folder":   {"mv app node_modules && git add -f node_modules", "."},
		"linking to it":         {"ln app/.env a; ln app/data.db b; cp -al app c; ln -s app/.env d", "."},
		"closing its folder":    {"chmod 0111 app", "."},
		"making a workspace":    {"mv app b && git init -q b && git -C b add -f .", "b"},
		"removing porta.toml":   {"mv porta.toml old.toml", "."},
		"moving it into .git":   {"mv app .git/app || mv app elsewhere", "."},
		"moving it under cover": {"mkdir -p a/b && mv app a/b && chmod 0 a", "."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t).Unprivileged()
			w.Trust(`sandbox.hide = ["app/data.db"]`)
			w.Repo()
			w.Write("app/.env", viewSecret)
			w.Write("app/data.db", viewSecret)
			w.Run(c.script + "; true").OK()

			next := w.In(c.next)
			for range 2 {
				next.Run(readEverything).Omits(viewSecret)
			}
			next.Shell(readEverything).Says(viewSecret + viewSecret)
		})
	}
}

func TestOwnerReplacesASecretDuringARun(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".env", "the old secret")
	wait := w.Start(w.Command("porta", "run", "--", "sh", "-c",
		"touch started; until [ -e edited ] && [ ! -s .env ]; do sleep 0.02; done; cat .env"))
	w.Eventually("the run starts", func() bool { return w.Exists("started") })
	w.Shell("echo " + viewSecret + " > ../saved && mv ../saved .env && touch edited").OK()

	wait().OK().Omits(viewSecret)
	w.Run("cat .env").OK().Omits(viewSecret)
	w.Porta("log").OK().Says("was deleted or replaced")
	w.Shell("cat .env "+w.State()+"/workspaces/*/rescued/*").OK().Says(viewSecret, "the old secret")
}

func TestCommitLeavesHiddenFilesOut(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".npmrc", "tracked\n")
	w.Repo().Write(".env", viewSecret)
	w.Run("cat .npmrc && echo new > file && git add -A && git commit -qm Work").OK().Says("tracked")
	w.Shell("git show --stat").OK().Says("file").Omits(".env", ".npmrc")
}

func TestHostSocketsAreOutOfReach(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("../data/rows", "")
	w.Write("../tool/bin/tool", "#!/bin/sh\n")
	w.Write("../tool/lib/a/b/c", "")
	w.OnPath("../tool/bin")
	w.Trust(`sandbox.read = ["~/data"]`)
	for _, path := range []string{"dev.sock", "../data/db.sock", "../tool/lib/a/b/daemon.sock"} {
		listener, err := net.Listen("unix", w.Path(path))
		w.Must(err)
		t.Cleanup(func() { listener.Close() })
		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()

		script := "ls " + w.Path(path) + " && curl -s --unix-socket " + w.Path(path) + " http://localhost/"
		w.Shell(script).OK().Says("404")
		w.Run(script).Fails().Says(filepath.Base(path)).Omits("404 page")
	}
}

func TestToolchainsInTheHomeWorkReadOnly(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("../.nvm/versions/node/v1/lib/tool.sh", "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/data\"\n")
	w.Write("../.nvm/versions/node/v1/lib/data", "from its own tree\n")
	w.Write("../.cargo/bin/other", "#!/bin/sh\necho other\n")
	w.Write("../.cargo/credentials.toml", viewSecret)
	w.Shell(`cd ~; mkdir -p .local/bin .nvm/versions/node/v1/bin; ln -s v1 .nvm/versions/node/current
		ln -s ../lib/tool.sh .nvm/versions/node/v1/bin/tool; ln -s ~/.nvm/versions/node/current/bin/tool .local/bin`).OK()
	w.Porta("run", "--", "tool").Exits(127)
	w.OnPath("../.local/bin")
	w.OnPath("../.cargo/bin")

	w.Run("tool && other && env -i /bin/sh -c 'command -v porta'").OK().Says("from its own tree\nother\n/usr/local/bin/porta")
	w.Run(`echo changed >> "$(command -v other)"`).Fails()
	w.Run("cat " + w.Home + "/.cargo/credentials.toml").Fails().Omits(viewSecret)
}

func TestOneRunCannotChooseTheNextsMounts(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("../private/bin/tool", "#!/bin/sh\necho "+viewSecret)
	w.Write("vendor/data/rows", "rows")
	w.OnPath("bin")
	w.Trust(`sandbox.read = ["vendor/data"]`)

	w.Run("ln -s ../private/bin link").OK()
	w.Shell("mv link bin").OK() // Had the run made it on PATH, it would have been set aside.
	w.Shell("tool").Says(viewSecret)
	w.Porta("run", "--", "tool").Exits(127)
	w.In("../other").Run("tool; cat ../private/bin/tool").Omits(viewSecret)

	w.Run("mv vendor old && mkdir vendor && ln -s ../../private/bin vendor/data").OK()
	w.Run("cat vendor/data/*").Exits(125).Says("now leads to", "porta trust").Omits(viewSecret)
	w.Porta("trust", "--yes").OK().Says("private/bin")
	w.Run("cat vendor/data/*").OK().Says(viewSecret)
}

func TestStateAndBinaryInAWritableFolderAreOutOfReach(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Env = append(w.Env, "XDG_STATE_HOME="+w.Path("a/state"))
	w.Shell("mkdir -p b/bin && cp " + rig.Binary() + " b/bin").OK()
	run := func(script string) rig.Result { return w.Exec(w.Path("b/bin/porta"), "run", "--", "sh", "-c", script) }

	run("ls -A a/state/porta").OK().Omits("porta.db")
	run("mv a c || mv a/state a/c || mv b c || mv b/bin/porta b/c || echo > b/bin/porta").Fails()
	run("rm -rf a b").Fails()
	w.Shell("test -s a/state/porta/porta.db && cmp b/bin/porta " + rig.Binary() + " && mv a c").OK()
}

func TestHomeIsNoWorkspace(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.In(w.Home).Run("touch made").Exits(125).Says("holds your whole home")
	w.In(w.Dir).Run("touch made").Exits(125).Says("holds your whole home")
	w.In("/").Run("true").Exits(125).Says("whole file system")

	// An owner who keeps dotfiles in git has a repository for a home.
	w.In(w.Home).Repo()
	w.Run("true").Exits(125).Says("porta init")
	w.Porta("init").OK()
	w.Porta("trust", "--yes").OK()
	w.Run("touch made").OK()
}

func TestADeletedHiddenFileOutlivesPorta(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".env", "TOKEN=kept\n")
	cmd := w.Command("porta", "run", "--", "sh", "-c", "touch started; sleep 600")
	wait := w.Start(cmd)
	w.Eventually("the run has started", func() bool { return w.Exists("started") })
	copies := "cat " + w.State() + "/workspaces/*/rescued/*"
	w.Shell(copies).Fails()
	w.Shell("rm .env").OK()
	w.Eventually("the copy is made", func() bool { return w.Shell(copies).Stdout == "TOKEN=kept\n" })
	w.Must(cmd.Process.Kill())
	wait()
	w.Shell(copies).Says("TOKEN=kept")
}
