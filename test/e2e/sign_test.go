package e2e

import (
	"path/filepath"
	"testing"

	"porta/test/rig"
)

func TestCommitsAreSignedOutsideAndNothingElseIs(t *testing.T) {
	for name, setup := range map[string]string{
		"ssh": `mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id; echo "owner@example.com $(cat ~/.ssh/id.pub)" > ~/.ssh/signers
			git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/id'
			git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers`,
		"openpgp": `gpg -q --batch --passphrase '' --quick-generate-key 'Owner <owner@example.com>' ed25519 sign`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, map[string]string{"ssh": "ssh-keygen", "openpgp": "gpg"}[name])
			w := rig.New(t).Repo()
			t.Cleanup(func() { w.Shell("gpgconf --kill gpg-agent") })
			w.Shell("set -e; " + setup).OK()

			w.Run(commitFile("unsigned")).OK()
			w.Shell("git verify-commit HEAD").Fails()

			w.Trust("[git]\nsign = true\n")
			w.Run(commitFile("signed") + " && git switch -qc side HEAD~ && " + commitFile("side") + " && git merge -q --no-edit main").OK()
			w.Shell("git verify-commit HEAD HEAD^1 HEAD^2").OK()
			w.Porta("log").Says("commit.signed")

			w.Run("git tag -sm Release v1").Fails().Says("only a well-formed commit")
			w.Run("echo 'I owe you' | $(git config gpg.program) --status-fd=2 -bsau key").Fails().Says("only a well-formed commit").Omits("SIGNATURE")
			w.Run("ls " + filepath.Join(w.Home, ".ssh") + " || ls " + filepath.Join(w.Home, ".gnupg")).Fails()
			w.Shell("git tag -sm Release v1 && git verify-tag v1").OK()
		})
	}
}

func TestSigningThatFailsCommitsNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t).Repo()
	w.Trust("[git]\nsign = true\n")
	w.Write("signer", "#!/bin/sh\ntouch "+filepath.Join(w.Dir, "escaped")+"\n")
	w.Exec("git", "config", "gpg.program", w.Path("signer")).OK()
	before := revision(w, "HEAD")
	w.Run(commitFile("one")).Fails().Says("the owner's key did not sign")
	if w.Exists(filepath.Join(w.Dir, "escaped")) || revision(w, "HEAD") != before {
		t.Fatal("a program of the workspace ran outside, or a commit was made")
	}
	w.Shell("git commit -S -m Control; test -e " + filepath.Join(w.Dir, "escaped")).OK()
}
