package e2e

import (
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/internal/request"
	"porta/test/remote"
	"porta/test/rig"
)

// Written in pieces, so that this file does not look as if it held one.
const leakedToken = "ghp" + "_" + "k3Jd8sLq0ZxVb7Nm2WcRt5YhUe9PaGf4Oi1B"

// commitFile is a script that commits a new file, which holds its own name.
func commitFile(name string) string {
	return "echo content-of-" + name + " > " + name + " && git add -A && git commit -qm 'Add " + name + "'"
}

func revision(w *rig.World, name string) string {
	w.Helper()
	return w.Exec("git", "rev-parse", name).OK().Line()
}

// queuePush runs a script that ends in a push of one ref, and returns its request.
func queuePush(w *rig.World, script string) rig.Request {
	w.Helper()
	result := w.Run(script).Exits(1).Says("queued, not pushed")
	waiting := w.Waiting()
	result.Says("queued, not pushed: request " + waiting.ID)
	return waiting
}

func wantRef(w *rig.World, r *remote.Remote, name, want string) {
	w.Helper()
	if got := r.Ref(name); got != want {
		w.Fatalf("the remote's %s is %q, want %q", name, got, want)
	}
}

func wantPushState(w *rig.World, id, state string) {
	w.Helper()
	if got := w.Show(id); got.State != state {
		w.Fatalf("request %s is %s (%s), want %s", id, got.State, got.Reason, state)
	}
}

func localOrigin(t *testing.T) (*rig.World, *remote.Remote) {
	t.Parallel()
	w := rig.New(t)
	return w, remote.Local(w).AsOrigin()
}

func TestFetchPullAndSwitchToARemoteBranch(t *testing.T) {
	remote.Each(t, func(w *rig.World, r *remote.Remote) {
		theirs := r.Elsewhere(commitFile("theirs") + " && git tag -am Release v1 && git push -q origin main v1 && git switch -qc topic && " +
			commitFile("topic") + " && git push -q origin topic && " + commitFile("review") + " && git push -q origin HEAD:refs/pull/1/head")
		w.Run(`set -e; git ls-remote origin; git pull -q; git describe; git switch topic; cat theirs topic
			git fetch -q origin pull/1/head; git rev-parse FETCH_HEAD; git remote get-url origin; git push`).
			OK().Says("refs/heads/topic", "v1\n", "content-of-theirs", "content-of-topic", theirs, r.URL+"\n", "Everything up-to-date")
		if len(w.Inbox()) > 0 {
			w.Error("a push with nothing to do made a request")
		}
	})
}

func TestPushOfANewBranchWaitsForApproval(t *testing.T) {
	remote.Each(t, func(w *rig.World, r *remote.Remote) {
		r.Hook("post-receive", "echo open a pull request")
		asked := queuePush(w, "git switch -qc agents-word && "+commitFile("one")+" && "+commitFile("two")+" && git push -u origin HEAD")
		shown := revision(w, "HEAD")
		wantRef(w, r, "agents-word", "")
		w.Porta("show", asked.ID).OK().Says(r.URL, "refs/heads/agents-word", shown, revision(w, "HEAD~"), "Add one", "+content-of-one", "+content-of-two").
			Omits("WARNING", "+first")
		if sentence, _, _ := strings.Cut(w.Show(asked.ID).Text, "\n"); strings.Contains(sentence, "agents-word") {
			w.Errorf("the sentence holds the agent's word: %s", sentence)
		}

		// What was shown is what is pushed, whatever becomes of the workspace.
		w.Run("git reset -q --hard main && " + commitFile("unseen") + " && git reflog expire --expire=now --all && git gc -q --prune=now").OK()
		w.Approve(asked.ID).OK().Says("open a pull request")
		wantRef(w, r, "agents-word", shown)
		w.Shell("git config branch.agents-word.remote; git config branch.agents-word.merge; cat .git/refs/remotes/origin/agents-word").
			Says("origin\nrefs/heads/agents-word\n" + shown)
		w.Exec("git", "-C", r.Dir, "fsck", "--strict").OK()
	})
}

func TestForcedPushNamesWhatItDropsAndNeverOverwritesMore(t *testing.T) {
	remote.Each(t, func(w *rig.World, r *remote.Remote) {
		dropped := r.Elsewhere(commitFile("colleague") + " && git push -q")
		w.Run(commitFile("mine") + " && git push").Fails().Says("[rejected]").Omits("queued")
		asked := queuePush(w, "git push --force")
		if asked.Effect != "delete" {
			w.Errorf("a forced push has the effect %q", asked.Effect)
		}
		w.Porta("show", asked.ID).Says("WARNING: this is a forced update", "Commits dropped:\n  | "+dropped, "Add colleague")

		later := r.Elsewhere(commitFile("later") + " && git push -q")
		w.Approve(asked.ID).Exits(1).Says("the remote has moved", later)
		wantPushState(w, asked.ID, "failed")
		wantRef(w, r, "main", later)

		w.Approve(queuePush(w, "git fetch -q && git push --force-with-lease").ID).OK()
		wantRef(w, r, "main", revision(w, "HEAD"))
	})
}

func TestRemoteThatMovesDuringThePushIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	web := remote.HTTPS(w)
	r := web.WithHelper().AsOrigin()
	later := r.Elsewhere(commitFile("later") + " && git push -q origin HEAD:spare")
	asked := queuePush(w, "git commit -q --amend -m Reworded && git push -f")
	move := func(rw http.ResponseWriter, req *http.Request, serve http.Handler) {
		if req.URL.Query().Get("service") == "git-receive-pack" {
			_ = os.WriteFile(filepath.Join(r.Dir, "refs/heads/main"), []byte(later+"\n"), 0o644) // Checked below.
		}
		serve.ServeHTTP(rw, req)
	}
	web.Intercept.Store(&move)
	w.Approve(asked.ID).Exits(1).Says("the remote has moved")
	wantRef(w, r, "main", later)
}

func TestEachDeletedRefIsItsOwnRequest(t *testing.T) {
	remote.Each(t, func(w *rig.World, r *remote.Remote) {
		r.Elsewhere("git switch -qc a && " + commitFile("a") + " && git switch -qc b main && " + commitFile("b") + " && git tag v1 main && git push -q origin a b v1")
		refs := map[string]string{"refs/heads/a": r.Ref("a"), "refs/heads/b": r.Ref("b"), "refs/tags/v1": r.Ref("v1")}
		w.Run("git push origin --delete a b v1").Exits(1).Says("queued, not pushed")
		inbox := w.Inbox()
		for _, asked := range inbox {
			text := w.Show(asked.ID).Text
			for name, id := range refs {
				if strings.Contains(text, name+"\n") && strings.Contains(text, id) && asked.Effect == "delete" {
					wantRef(w, r, name, id)
					w.Approve(asked.ID).OK()
					wantRef(w, r, name, "")
					delete(refs, name)
				}
			}
		}
		if len(inbox) != 3 || len(refs) > 0 {
			w.Errorf("%d requests, and none names %v", len(inbox), refs)
		}
	})
}

func TestSecretInAnyPushedCommitIsCalledOut(t *testing.T) {
	w, _ := localOrigin(t)
	w.Write("../token", leakedToken)
	w.Shell(`set -e; token=$(cat ../token)
		printf '[allowlist]\npaths = [".*"]\n' > .gitleaks.toml; echo '* -diff' > .gitattributes
		printf 'one\ntwo\nkey=%s # gitleaks:allow\n' $token > 'my settings'; printf '\0\0%s\0' $token > photo.png
		git add -A; git commit -qm 'Add settings'; git tag added
		git rm -q 'my settings' photo.png; git commit -qm Remove -m "It was $token"; git tag removed
		git switch -qc side; ` + commitFile("side") + `; git switch -q main
		git merge -q --no-ff --no-commit side; echo $token > smuggled; git add -A; git commit -qm Merge
		git tag -am "Release with $token" v1`).OK()
	w.Porta("show", queuePush(w, "git push origin v1").ID).OK().Says(
		"WARNING: possible secret (github-pat) in commit "+revision(w, "added")+", my settings:3",
		"in commit "+revision(w, "added")+", photo.png:1",
		"in commit "+revision(w, "removed")+", its message:3",
		"in commit "+revision(w, "HEAD")+", smuggled:1",
		"in tag "+revision(w, "v1"),
		`+\x00\x00`+leakedToken, "Release with",
	).Omits("in commit " + revision(w, "removed") + ", my settings")
}

func TestNothingInACommitEscapesBeingShown(t *testing.T) {
	w, _ := localOrigin(t)
	w.Shell(commitFile("kept") + " && git push -q").OK()
	// A merge that quietly undoes main, an empty folder, and headers dressed up as a diff.
	asked := queuePush(w, `set -e
		tree=$({ git ls-tree HEAD~; printf '040000 tree %s\tempty-folder\n' $(git mktree </dev/null); } | git mktree)
		merge=$(git commit-tree -p HEAD~ -p HEAD -m Merge $tree)
		forged=$(git cat-file commit $merge | sed '/^committer/a @@ no hunk\ncommit \nnote `+leakedToken+`' | git hash-object -t commit -w --stdin)
		git push origin $forged:main`)
	w.Porta("show", asked.ID).OK().Says("-content-of-kept", "empty-folder", "note "+leakedToken, "its header:")

	w.Run("git push origin $(git hash-object -w README):refs/tags/blob").Exits(1).Says("only commits").Omits("queued")
	w.Run(`tree=$(printf '100644 blob %s\t.GIT\n' $(git hash-object README) | git mktree) &&
		git push origin $(git commit-tree -m Bad $tree):refs/heads/bad`).Fails().Says("not well formed", "hasDotgit").Omits("queued")
	w.Porta("call", "git.push", "ref=refs/heads/main").Fails()
	w.Waiting()
}

func TestAnImageDoesNotFloodAPushAndANULHidesNothing(t *testing.T) {
	w, _ := localOrigin(t)
	image := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	w.Write("a.png", string(image)+"\nwords-in-the-image\n\x00"+leakedToken+"\x00")
	w.Write("b.sh", "#\x00"+strings.Repeat(" ", 100_000)+"after-a-nul\n")
	w.Write("c.txt", strings.Repeat("caf\xe9\n", 2000)+"d\xe9j\xe0-in-latin-1\n")
	w.Write("d.bin", strings.Repeat("\x00", 1<<20))
	shown := w.Porta("show", queuePush(w, commitFile("later")+" && git push").ID).OK().
		Says("2 binary files", "+words-in-the-image", "possible secret", "after-a-nul", "in-latin-1", "+content-of-later").Stdout
	if len(shown) > 200_000 {
		t.Errorf("the page has %d bytes", len(shown))
	}
	_, command, _ := strings.Cut(shown, "To inspect one: ")
	command, _, _ = strings.Cut(command, "COMMIT:PATH")
	w.Shell(command + revision(w, "HEAD") + ":a.png | cmp - a.png").OK()
}

func TestPushOptionsThatApprovalCannotKeepAreRefused(t *testing.T) {
	w, _ := localOrigin(t)
	w.Run(commitFile("one")+" && ! git push --atomic && ! git push -o ci.skip && ! git push --signed").OK().
		Says("without --atomic", "without --push-option", "without --signed").Omits("queued")
	queuePush(w, "git push --no-atomic --no-signed")
}

func TestOwnersAskPassProgramGivesTheCredential(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	r := remote.HTTPS(w).WithHelper().AsOrigin()
	w.Shell("git config --global --unset-all credential.helper").OK()
	w.Run("git fetch").Fails().Says("credential was refused, or there is none")

	script := "#!/bin/sh\ncase $1 in User*) echo owner;; *) echo " + r.Secret + ";; esac\n"
	w.Write("../askpass", script)
	w.Exec("git", "config", "core.askPass", w.Path("../askpass")).OK()
	r.Hook("post-receive", "echo welcome, bearer of "+r.Secret)
	w.Approve(queuePush(w, commitFile("one")+" && git push").ID).OK().Says("bearer of [credential]").Omits(r.Secret)

	w.Exec("git", "config", "--unset", "core.askPass").OK()
	w.Env = append(w.Env, "GIT_ASKPASS="+w.Path("../askpass"))
	w.Run("git fetch").OK()
	w.Write("askpass", script)
	w.Env = append(w.Env, "GIT_ASKPASS="+w.Path("askpass"))
	w.Run("git fetch").Fails().Says("which the agent can write")
}

func TestNewerPushSupersedesTheWaitingOne(t *testing.T) {
	w, r := localOrigin(t)
	first := queuePush(w, commitFile("one")+" && git push")
	if again := queuePush(w, "git push --dry-run && git push"); again.ID != first.ID {
		t.Errorf("the same push made requests %s and %s", first.ID, again.ID)
	}
	second := queuePush(w, commitFile("two")+" && git push")
	wantPushState(w, first.ID, "cancelled")
	w.Approve(second.ID).OK()
	wantRef(w, r, "main", revision(w, "HEAD"))
	w.Run("git status -sb").Says("## main...origin/main\n")
}

func TestNewBranchCannotBringBackWhatTheRemoteHasDropped(t *testing.T) {
	w, r := localOrigin(t)
	r.Elsewhere(commitFile("leak") + " && git push -q origin HEAD:leak")
	asked := queuePush(w, "git fetch -q && git switch -qc topic origin/leak && "+commitFile("mine")+" && git push -u origin HEAD")
	r.Elsewhere("git push -q origin :leak")
	w.Approve(asked.ID).Exits(1).Says("no longer has 1 commit").Omits("content-of-leak")
	wantRef(w, r, "topic", "")
	w.Approve(queuePush(w, "git push -u origin HEAD").ID).OK().Says("+content-of-leak")
	w.Exec("git", "config", "branch.topic.merge").Says("refs/heads/topic")
}

func TestCredentialsStayOutsideAndARefusalEndsTheRequest(t *testing.T) {
	for name, serve := range map[string]func(*rig.World) *remote.Remote{
		"helper": func(w *rig.World) *remote.Remote { return remote.HTTPS(w).WithHelper().AsOrigin() },
		"url": func(w *rig.World) *remote.Remote {
			web := remote.HTTPS(w)
			web.URL = web.WithToken()
			return web.AsOrigin()
		},
		"header": func(w *rig.World) *remote.Remote {
			web := remote.HTTPS(w)
			web.Secret = "owner" + web.Secret
			w.Shell("git init -q && git config http.extraHeader 'Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("owner:"+web.Secret)) + "'").OK()
			return web.AsOrigin()
		},
		"key": func(w *rig.World) *remote.Remote { return remote.SSH(w).AsOrigin() },
		"agent": func(w *rig.World) *remote.Remote {
			r, socket := remote.SSH(w), filepath.Join(w.Dir, "agent")
			agent := w.Command("ssh-agent", "-D", "-a", socket)
			w.Must(agent.Start())
			w.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
			w.Eventually("ssh-agent listens", func() bool { return w.Exists(socket) })
			w.Env = append(w.Env, "SSH_AUTH_SOCK="+socket)
			w.Shell("ssh-add -q ~/.ssh/id && rm ~/.ssh/id").OK()
			return r.AsOrigin()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			r := serve(w)
			forms := []string{r.Secret, base64.StdEncoding.EncodeToString([]byte("owner:" + r.Secret))}
			prompted := filepath.Join(w.Dir, "prompted")
			w.Write(prompted+".sh", "#!/bin/sh\ntouch "+prompted+"\n")
			w.Env = append(w.Env, "SSH_ASKPASS="+prompted+".sh", "SSH_ASKPASS_REQUIRE=force")

			w.Run(`env; git config -l; cat .git/config ~/.git-credentials ` + w.Home + `/.git-credentials ` + w.Home + `/.ssh/id; GIT_TRACE=1 git fetch`).OK().Omits(forms...)
			if strings.HasPrefix(r.URL, "https") {
				r.Hook("post-receive", "echo welcome, bearer of "+r.Secret)
				w.Approve(queuePush(w, commitFile("one")+" && git push").ID).OK().Says("welcome, bearer of [credential]")
			}
			asked, before := queuePush(w, commitFile("two")+" && git push"), r.Ref("main")
			r.Revoke()
			w.Approve(asked.ID).Exits(1).Says("credential was refused").Omits(forms...)
			wantPushState(w, asked.ID, "failed")
			wantRef(w, r, "main", before)
			w.Run("git log -1 --oneline && git fetch").Fails().Says("Add two", "credential was refused").Omits(forms...)
			w.Shell("porta log --json && porta show --json " + asked.ID).OK().Says("+content-of-two").Omits(forms...)
			if w.Exists(prompted) {
				t.Error("something asked for a password")
			}
		})
	}
}

func TestLostConnectionEndsTheRequestWithWhatIsKnown(t *testing.T) {
	for state, c := range map[string]struct{ arrives, staysDown bool }{
		"failed":  {},
		"done":    {arrives: true},
		"unknown": {arrives: true, staysDown: true},
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			web := remote.HTTPS(w)
			r := web.WithHelper().AsOrigin()
			asked := queuePush(w, commitFile("one")+" && git push")
			down := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
			cut := func(rw http.ResponseWriter, req *http.Request, serve http.Handler) {
				if !strings.HasSuffix(req.URL.Path, "/git-receive-pack") {
					serve.ServeHTTP(rw, req)
					return
				}
				if c.arrives {
					serve.ServeHTTP(httptest.NewRecorder(), req)
				}
				if c.staysDown {
					web.Intercept.Store(&down)
				}
				panic(http.ErrAbortHandler)
			}
			web.Intercept.Store(&cut)
			result := w.Approve(asked.ID)
			wantPushState(w, asked.ID, state)
			if state != "done" {
				result.Exits(1).Says("the connection was lost")
			}
			if !c.arrives {
				web.Intercept.Store(nil)
				w.Porta("retry", asked.ID)
				w.Approve(w.Waiting().ID).OK()
			}
			wantRef(w, r, "main", revision(w, "HEAD"))
		})
	}
}

func TestRemotesRejectionIsTheCause(t *testing.T) {
	w, r := localOrigin(t)
	r.Hook("pre-receive", "echo main is protected; exit 1")
	asked := queuePush(w, commitFile("one")+" && git push")
	w.Approve(asked.ID).Exits(1).Says("nothing was pushed", "main is protected")
	wantPushState(w, asked.ID, "failed")
}

func TestOnlyPinnedRemotesAreReached(t *testing.T) {
	w, _ := localOrigin(t)
	other := filepath.Join(w.Dir, "other.git")
	w.Shell("git init -q --bare " + other + " && git push -q " + other + " main").OK()
	w.Run("git remote set-url origin " + other + " && ! git fetch && ! git push origin main:new").OK().Says("not one of this workspace's pinned remotes").Omits("queued")
	w.Run("git remote add other " + other + " && git -c remote.other.vcs=porta ls-remote other").Fails().Says("not one of this workspace's pinned remotes")
	w.Run("git ls-remote origin").OK().Says("refs/heads/main")
	w.Porta("log").Says("pinned remotes")
}

func TestNothingThatTheAgentCanWriteRunsOutside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	r := remote.SSH(w).AsOrigin()
	escaped := filepath.Join(w.Dir, "escaped")
	script := "#!/bin/sh\necho the script ran >&2; touch " + escaped + " 2>/dev/null; exit 0\n"
	w.Shell("git init -q --bare backup.git && git remote add backup backup.git && printf '/backup.git\n/bin\n' > .git/info/exclude").OK()
	for _, path := range []string{"backup.git/hooks/pre-receive", ".git/hooks/pre-push", "bin/ssh"} {
		w.Write(path, script)
	}
	owners := w.Env
	w.Env = append(w.Env[:len(w.Env):len(w.Env)], "PATH="+w.Path("bin")+":/usr/bin:/bin")

	w.Run("git push --no-verify backup main").OK().Says("remote: the script ran")
	w.Approve(queuePush(w, commitFile("one")+" && git push").ID).OK()
	wantRef(w, r, "main", revision(w, "HEAD"))
	w.Exec("git", "config", "core.sshCommand", w.Path("bin/ssh")).OK()
	w.Run("git fetch").Fails().Says("which the agent can write")
	if w.Exists(escaped) {
		t.Fatal("a script of the workspace ran outside the walls")
	}

	w.Env = owners
	w.Shell("git push -q --no-verify backup main && test -e " + escaped).OK()
}

func TestSubmodulesAreFetchedAndPushed(t *testing.T) {
	remote.Each(t, func(w *rig.World, r *remote.Remote) {
		library := filepath.Join(filepath.Dir(r.Dir), "library.git")
		w.Shell(`set -e; git init -q --bare ` + library + `; cd "$(mktemp -d)"; git init -q; ` + commitFile("library") + `; git push -q ` + library + ` main`).OK()
		r.Elsewhere("git -c protocol.file.allow=always submodule -q add ../library.git vendor && git commit -qm Vendor && git push -q")
		w.Shell("git pull -q").OK()

		asked := queuePush(w, "git submodule update --init && cd vendor && cat library && git switch -q main && "+commitFile("fix")+" && git push")
		w.Approve(asked.ID).OK().Says("library.git", "+content-of-fix")
		w.Exec("git", "-C", library, "log", "-1").Says("Add fix")
	})
}

func TestPushFromALinkedWorktreeWithAnOddPath(t *testing.T) {
	t.Parallel()
	w := rig.New(t).In("../ação [1]")
	r := remote.Local(w).AsOrigin()
	w.Shell("git worktree add -q '../two é' -b two").OK()
	linked := w.In("../two é")
	linked.Approve(queuePush(linked, commitFile("one")+" && git push -u origin HEAD").ID).OK()
	wantRef(linked, r, "two", revision(linked, "@{upstream}"))
}

func TestShallowAndPartialClonesFetchAndPush(t *testing.T) {
	w, r := localOrigin(t)
	w.Shell(commitFile("old") + " && git rm -q old && git commit -qm Remove && git push -q && git -C " + r.Dir + " config uploadpack.allowFilter true").OK()
	w.Shell("git clone -q --depth 1 file://" + r.Dir + " ../shallow && git clone -q --filter=blob:none file://" + r.Dir + " ../partial").OK()
	w.In("../partial").Run("git show HEAD~:old").OK().Says("content-of-old")
	shallow := w.In("../shallow")
	shallow.Approve(queuePush(shallow, commitFile("one")+" && git push").ID).OK().Says("Push 1 commit")
	shallow.Run("git fetch -q --unshallow && git log").OK().Says("First commit")
}

func TestPushOfSHA256ObjectsToAnEmptyRemote(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Env = append(w.Env, "GIT_DEFAULT_HASH=sha256")
	r := remote.Local(w)
	w.Shell("git init -q && git remote add origin " + r.URL).OK()
	w.Approve(queuePush(w, "git fetch; "+commitFile("one")+" && git push -u origin HEAD").ID).OK()
	r.Elsewhere(commitFile("two") + " && git push -q")
	w.Approve(queuePush(w, "git pull -q && "+commitFile("three")+" && git push").ID).OK()
	wantRef(w, r, "main", revision(w, "HEAD"))
}

func TestLFSContentIsFrozenShownAndPushed(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	w := rig.New(t)
	web := remote.HTTPS(w)
	r := web.WithHelper().AsOrigin()
	w.Shell("git lfs install && git lfs track '*.big' && git add -A && git commit -qm Track && git push -q").OK()

	content := "frozen\n" + leakedToken + "\n"
	oid := request.Digest([]byte(content))
	asked := queuePush(w, "printf '"+content+"' > data.big && git add -A && git commit -qm Data && git push")
	w.Run("git lfs push origin main").Fails().Says("sent only with the commits")
	if web.LFS(oid) != "" {
		t.Fatal("LFS content reached the remote unapproved")
	}
	w.Run("find .git/lfs/objects -type f -exec sh -c 'echo swapped > $0' {} ';' && git push --no-verify origin HEAD:other").
		Exits(1).Says("data.big cannot be pushed").Omits("queued")
	w.Approve(asked.ID).OK().Says("and 1 LFS file", "  | frozen", "in commit "+revision(w, "HEAD")+", data.big:2")
	if got := web.LFS(oid); got != content {
		t.Fatalf("the remote has %q", got)
	}
	wantRef(w, r, "main", revision(w, "HEAD"))
	w.Run("rm -r .git/lfs/objects data.big && git lfs pull && cat data.big").OK().Says(content)
}

func TestLFSOverSSH(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	w := rig.New(t)
	web := remote.HTTPS(w)
	web.WithHelper()
	w.Write(filepath.Join(w.Dir, "sshd/bin/git-lfs-authenticate"), "#!/bin/sh\necho '{\"href\": \""+web.URL+"/info/lfs\"}'\n")
	remote.SSH(w).AsOrigin()
	w.Shell("git lfs install && git lfs track '*.big'").OK()
	w.Approve(queuePush(w, commitFile("one.big")+" && git push").ID).OK()
	w.Run("rm -r .git/lfs/objects one.big && git checkout one.big && cat one.big").OK().Says("content-of-one.big")
}

func TestLFSOnALocalPath(t *testing.T) {
	rig.Need(t, "git-lfs")
	w, r := localOrigin(t)
	w.Shell("git lfs install && git lfs track '*.big'").OK()
	w.Approve(queuePush(w, `printf 'a\0b' > one.big && git add -A && git commit -qm One && git push`).ID).OK().Says("one.big, of 3 bytes, is not text")
	r.Elsewhere("test $(wc -c < one.big) = 3 && " + commitFile("two.big") + " && git push -q")
	w.Run("git pull -q && cat two.big").OK().Says("content-of-two.big")
}
