package gitrepo

import (
	"slices"
	"strings"
	"unicode"
)

// Inert reports whether an edit can neither make git run a command nor send it
// anywhere new. It goes by a list, so a key that git's sections gain later is not inert.
func (e Edit) Inert() bool {
	return !slices.ContainsFunc(e.New, func(value string) bool { return !inert(e.Key, value) }) &&
		(len(e.New) > 0 || inert(e.Key, e.Old[0]))
}

// Bookkeeping reports whether an edit is inert and only records the state of
// branches or of the checkout, which would be wrong without it.
func (e Edit) Bookkeeping() bool {
	section, _, _ := e.Key.Split()
	switch e.Key.Shape() {
	case "submodule.*.active", "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse",
		"extensions.worktreeconfig", "lfs.repositoryformatversion":
		return e.Inert()
	}
	return section == "branch" && e.Inert()
}

func inert(key Key, value string) bool {
	section, subsection, name := key.Split()
	switch key.Shape() {
	case "branch.*.remote", "branch.*.pushremote": // These may be URLs too.
		return value == "." || !strings.ContainsAny(value, `/\:~`) && !strings.HasPrefix(value, "-") && value != ".."
	case "remote.*.fetch": // Anywhere else, a fetch would overwrite the owner's branches.
		_, into, _ := strings.Cut(value, ":")
		return into == "" || strings.HasPrefix(into, "refs/remotes/") || strings.HasPrefix(into, "refs/tags/")
	case "filter.*.clean", "filter.*.smudge", "filter.*.process":
		return subsection == "lfs" && slices.Contains([]string{
			"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs smudge --skip -- %f",
			"git-lfs filter-process", "git-lfs filter-process --skip",
		}, value)
	case "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.*.gh-merge-base",
		"remote.*.tagopt", "remote.*.prune", "remote.*.promisor", "remote.*.partialclonefilter", "remote.*.gh-resolved",
		"submodule.active", "submodule.*.active", "submodule.*.branch", "filter.*.required",
		"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
		"lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify",
		"user.name", "user.email", "commit.gpgsign", "tag.gpgsign", "init.defaultbranch",
		"pull.rebase", "pull.ff", "push.autosetupremote", "fetch.prune", "merge.ff", "merge.conflictstyle",
		"gc.auto", "maintenance.auto", "receive.denycurrentbranch":
		return true
	}
	return slices.Contains([]string{"advice", "color", "index", "rerere"}, section) || isNote(section, name, value) ||
		section == "core" && subsection == "" && slices.Contains([]string{
			"repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "precomposeunicode",
			"symlinks", "autocrlf", "safecrlf", "eol", "quotepath", "longpaths", "sparsecheckout", "sparsecheckoutcone",
			"untrackedcache", "commitgraph", "abbrev", "whitespace",
		}, name)
}

// isNote is true of plain words under a name of someone's own, which git never reads.
func isNote(section, name, value string) bool {
	const known = " add alias am apply attr author blame branch browser bundle checkout clean clone commit commitgraph committer" +
		" core credential diff difftool extensions fetch filter format fsck fsmonitor gc gitcvs gitflow gitweb gpg grep gui guitool" +
		" help hook http i18n imap include includeif init instaweb interactive lfs log mailmap maintenance man merge mergetool notes" +
		" pack pager porta pretty promisor protocol pull push rebase receive remote remotes repack safe sendemail sequence ssh stash" +
		" status submodule svn svn-remote tag tar trace2 trailer transfer uploadarchive uploadpack url user web worktree "
	suggestsProgram := slices.ContainsFunc([]string{"cmd", "command", "dir", "editor", "exec", "helper", "hook", "pager", "path", "program", "script", "tool"},
		func(word string) bool { return strings.Contains(name, word) })
	return !strings.Contains(known, " "+section+" ") && !suggestsProgram && !strings.ContainsFunc(value, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" _-.", r)
	})
}
