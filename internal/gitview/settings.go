package gitview

import (
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
)

// personal reports whether one of the owner's global settings applies inside a
// run: it holds no secret and needs no program or file that the run lacks.
func personal(e gitrepo.Entry) bool {
	section, subsection, name := e.Key.Split()
	switch section {
	case "user", "author", "committer":
		return name == "name" || name == "email" || name == "useconfigonly"
	case "alias": // A shell alias may hold anything.
		return !strings.HasPrefix(e.Value, "!")
	case "core":
		if name == "hookspath" {
			return filepath.IsLocal(e.Value) && !strings.HasPrefix(e.Value, "~")
		}
		return slices.Contains([]string{
			"autocrlf", "safecrlf", "eol", "filemode", "ignorecase", "quotepath", "whitespace", "abbrev", "commentchar", "symlinks",
		}, name)
	case "filter":
		return subsection == "lfs" && gitrepo.Edit{Key: e.Key, New: []string{e.Value}}.Inert()
	case "diff", "merge":
		return subsection == "" && !slices.Contains([]string{"external", "tool", "guitool", "orderfile", "verifysignatures"}, name)
	case "advice", "am", "apply", "branch", "checkout", "color", "column", "commit", "fetch", "grep", "i18n", "init", "log",
		"pretty", "pull", "push", "rebase", "rerere", "stash", "status", "submodule", "tag":
		return subsection == "" && !signing(name) && !slices.Contains([]string{"template", "templatedir", "pushoption"}, name)
	}
	return false
}

// structural reports whether a repository's own setting applies inside a run.
// These also say how the repository works, so filters and drivers pass. What says
// how to reach or sign in to a server does not, nor a section that git does not define.
func structural(e gitrepo.Entry) bool {
	section, _, name := e.Key.Split()
	switch section {
	case "core":
		return !slices.Contains([]string{"sshcommand", "askpass", "gitproxy", "fsmonitor"}, name)
	case "remote":
		return slices.Contains([]string{
			"url", "pushurl", "fetch", "push", "mirror", "tagopt", "prune", "prunetags", "promisor", "partialclonefilter",
			"pushdefault", "skipdefaultupdate", "skipfetchall", "gh-resolved",
		}, name)
	case "lfs":
		return slices.Contains([]string{"repositoryformatversion", "url", "pushurl", "fetchinclude", "fetchexclude", "locksverify"}, name)
	case "blame", "branch", "diff", "extensions", "feature", "filter", "gc", "index", "merge", "pack", "submodule":
		return true
	}
	return personal(e)
}

func signing(name string) bool {
	return name == "gpgsign" || name == "forcesignannotated" || name == "showsignature"
}

// rebuild returns the entries that pass, with no credentials in their URLs. Of a personal
// setting made in several files only the last is kept, or "git config" could not replace it.
func rebuild(config gitrepo.Config, passes func(gitrepo.Entry) bool) gitrepo.Config {
	var rebuilt gitrepo.Config
	last := map[gitrepo.Key]int{}
	for i, e := range config {
		last[e.Key] = i
	}
	for i, e := range config {
		if passes(e) && (last[e.Key] == i || !personal(e) || e.Key == "submodule.active") {
			rebuilt = append(rebuilt, gitrepo.Entry{Key: gitrepo.Key(gitrepo.Public(string(e.Key))), Value: gitrepo.Public(e.Value)})
		}
	}
	return rebuilt
}

// holdsCredential reports whether config has a way to sign in to a server.
func holdsCredential(config gitrepo.Config) bool {
	return slices.ContainsFunc(config, func(e gitrepo.Entry) bool {
		line := string(e.Key) + " " + e.Value
		_, _, name := e.Key.Split()
		return e.Secret() || gitrepo.Public(line) != line || name == "helper" && strings.HasPrefix(e.Value, "!")
	})
}

// insideRun holds what git needs because it is inside a run.
func insideRun() gitrepo.Config {
	return gitrepo.Config{
		{Key: "commit.gpgsign", Value: "false"}, // The key is outside.
		{Key: "tag.gpgsign", Value: "false"},
		{Key: "safe.directory", Value: "*"},    // Other users' files all seem to be nobody's.
		{Key: "gc.autodetach", Value: "false"}, // Killed with the run, it would leave its locks.
		{Key: "maintenance.autodetach", Value: "false"},
		{Key: "gc.worktreepruneexpire", Value: "never"}, // Other work trees are out of sight, not gone.
	}
}
