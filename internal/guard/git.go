package guard

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"porta/internal/gitrepo"
)

const stashInstead = "commit the work, or set it aside with `git stash push -u [-- PATH]`, which can be taken back"

func (sh *shell) git(c command) string {
	global := parseLeading(c.args, "-C -c --git-dir --work-tree --namespace --config-env")
	for _, dir := range global.values("-C", "--work-tree") {
		sh.chdir(dir)
	}
	verb, args := global.first(), global.from(1)
	for _, setting := range slices.Backward(global.values("-c")) {
		if alias, ok := strings.CutPrefix(setting, "alias."+verb+"="); ok {
			script, isScript := strings.CutPrefix(alias, "!")
			if !isScript {
				script = "git " + alias
			}
			sh.params = args
			return sh.program(script+` "$@"`, c.stdin)
		}
	}
	if len(args) > 0 && (args[0] == "-h" || args[0] == "--help") {
		return unknown
	}
	if isUnknown(verb) {
		sh.refuse(c, "which git command it is, is known only once it runs", "write git's command out")
	}
	if harm, instead := sh.gitHarm(verb, args); harm != "" {
		sh.refuse(c, harm, instead)
	}
	sh.gitScripts(verb, args)
	return sh.gitOutput(verb, args)
}

// gitHarm says what work a git command discards, if any, and what to do instead.
func (sh *shell) gitHarm(verb string, args []string) (harm, instead string) {
	const overwrites = "it discards uncommitted changes"
	o := parse(args, "")
	forced := o.has("-f", "--force")
	switch verb {
	case "checkout":
		if sh.checkoutOverwrites(parse(args, "-b -B --orphan")) {
			return overwrites, stashInstead + "; change branch with `git switch BRANCH`; read another version with `git show REV:PATH`"
		}
	case "switch":
		if parse(args, "-c -C --create --orphan").has("-f", "--force", "--discard-changes") {
			return overwrites, stashInstead + "; then switch without forcing"
		}
	case "restore":
		if o = parse(args, "-s --source"); !o.has("-S", "--staged") || o.has("-W", "--worktree") {
			return overwrites, stashInstead + "; `git restore --staged` only unstages"
		}
	case "reset":
		if o.has("--hard") {
			return overwrites, stashInstead + "; `git reset --keep` moves the branch and keeps your changes"
		}
	case "clean":
		if o = parse(args, "-e --exclude"); !o.has("-n", "--dry-run") || o.has("--no-dry-run") {
			return "it deletes untracked files, of which git has no copy", "list them with `git clean -n`, and delete by name those that you made; or " + stashInstead
		}
	case "stash":
		if len(args) > 0 && (args[0] == "drop" || args[0] == "clear") {
			return "it discards stashed work", "leave the stash where it is, or bring it back with `git stash pop`"
		}
	case "worktree":
		if forced && o.first() == "remove" {
			return overwrites, "commit the work in that worktree, then remove it without forcing"
		}
	case "submodule":
		if forced && (o.first() == "update" || o.first() == "deinit") {
			return overwrites, "commit or stash the work in the submodule, then do this without forcing"
		}
	case "checkout-index":
		if forced && !o.has("--prefix") {
			return overwrites, stashInstead
		}
	case "read-tree":
		if o.has("--reset") && o.has("-u") {
			return overwrites, stashInstead
		}
	}
	return "", ""
}

func (sh *shell) checkoutOverwrites(o options) bool {
	switch {
	case o.dashed > 0 || len(o.operands) > 1 || o.has("-f", "--force", "-p", "--patch", "--ours", "--theirs", "--pathspec-from-file"):
		return true
	case len(o.operands) == 0 || o.has("-b", "-B", "--orphan", "-d", "--detach", "-t", "--track"):
		return false
	}
	return sh.namesFiles(o.operands[0])
}

// namesFiles settles `git checkout NAME` as git does: a ref comes before a file.
func (sh *shell) namesFiles(name string) bool {
	if isUnknown(name) || strings.ContainsAny(name, "*?[:") {
		return true
	}
	if hasRef(sh.dir, name) {
		return false
	}
	if _, err := os.Lstat(sh.abs(name)); err == nil {
		return true
	}
	// Neither is there yet, so go by its looks: main.go is a file, v1.2 and 1.x are not.
	extension := path.Ext(name)
	hasExtension := len(extension) > 1 && extension != ".x" && !strings.ContainsFunc(extension[1:], func(r rune) bool { return !unicode.IsLetter(r) })
	return hasExtension || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/")
}

// hasRef reports whether name is a branch or tag of the repository that holds dir.
func hasRef(dir, name string) bool {
	const maxPackedRefs = 64 << 20
	repo, found := gitrepo.Find(resolve(dir))
	if !found || !repo.Verified() || !filepath.IsLocal(name) || strings.HasPrefix(name, ".") {
		return false
	}
	packed, _ := gitrepo.ReadFile(filepath.Join(repo.CommonDir, "packed-refs"), maxPackedRefs) // there need be none
	return slices.ContainsFunc([]string{"refs/heads/", "refs/tags/", "refs/remotes/", "refs/remotes/origin/"}, func(prefix string) bool {
		info, err := os.Stat(repo.CommonDir + "/" + prefix + name)
		return err == nil && info.Mode().IsRegular() || strings.Contains(string(packed), " "+prefix+name+"\n")
	})
}

// gitScripts follows the commands that git is told to run.
func (sh *shell) gitScripts(verb string, args []string) {
	o := parseLeading(args, "")
	switch {
	case verb == "submodule" && o.first() == "foreach":
		sh.spawn().program(strings.Join(parseLeading(o.from(1), "").operands, " "), unknown)
	case verb == "bisect" && o.first() == "run":
		sh.run(o.from(1), unknown)
	case verb == "rebase":
		sh.spawn().program(asLines(parse(args, "-x -X -s --exec").values("-x", "--exec")), unknown)
	}
}

func (sh *shell) gitOutput(verb string, args []string) string {
	o := parse(args, "")
	switch {
	case verb == "rev-parse" && o.has("--show-toplevel"):
		if repo, found := gitrepo.Find(resolve(sh.dir)); found {
			return repo.Root + "\n"
		}
	case verb == "rev-parse" && o.has("--git-dir", "--git-common-dir"):
		return ".git\n"
	case verb == "ls-files" || o.has("--name-only") || verb == "grep" && o.has("-l"):
		return someName + "\n"
	case slices.Contains([]string{"rev-parse", "rev-list", "merge-base", "describe", "symbolic-ref", "branch", "tag"}, verb):
		return "HEAD\n" // stands for any revision
	}
	return unknown
}
