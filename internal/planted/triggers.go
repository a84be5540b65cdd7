package planted

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// everything stands for all that a folder holds.
const everything = "*"

// triggers returns what a tool runs or obeys at a name, in whichever folder it
// stands: the names beneath it, or "." for the file itself.
func triggers(name string) []string {
	switch name = strings.ToLower(name); name { // Some file systems ignore case.
	case ".claude", ".codex", ".agents", ".gemini", ".opencode", ".husky":
		return []string{everything}
	case ".cursor":
		return []string{"mcp.json", "hooks.json", "hooks/*", "cli.json", "environment.json", "worktrees.json"}
	case ".vscode":
		return []string{"tasks.json", "settings.json", "launch.json", "mcp.json"}
	case ".zed":
		return []string{"tasks.json", "settings.json", "debug.json"}
	case ".idea":
		return []string{"runConfigurations/*", "tools/*", "watcherTasks.xml", "startup.xml"}
	case ".devcontainer":
		return []string{"devcontainer.json"}
	case ".helix":
		return []string{"config.toml", "languages.toml"}
	case ".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml",
		".envrc", ".envrc.local", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
		".devcontainer.json", ".exrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".dir-locals.el",
		".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook.yaml", "lefthook-local.yml", ".lfsconfig":
		return []string{"."}
	}
	if strings.HasSuffix(name, ".code-workspace") {
		return []string{"."}
	}
	return nil
}

// isGuarded reports whether a tool runs or obeys the file at a relative path, going by its name alone.
func isGuarded(path string) bool {
	for path != "" {
		name, beneath, _ := strings.Cut(path, "/")
		if holdsPackages(name) {
			return false
		}
		for _, trigger := range triggers(name) {
			if dir, isTree := strings.CutSuffix(trigger, everything); isTree && strings.HasPrefix(beneath, dir) || trigger == cmp.Or(beneath, ".") {
				return true
			}
		}
		path = beneath
	}
	return false
}

// holdsPackages is true of folders of installed code. Packages ship their
// authors' editor settings by accident, and the owner's tools run that code anyway.
func holdsPackages(name string) bool { return name == "node_modules" || name == "site-packages" }

// shadowed are the programs that a folder on the owner's PATH has no business gaining.
var shadowed = []string{"porta", "git", "git-lfs", "ssh", "gpg", "sudo", "sh", "bash", "env", "ls", "cat", "direnv"}

func (n node) isLFSHook() bool { return n.isText() && stockLFSHook().Match(n.Data) }

// stockLFSHook matches the hooks that Git LFS installs whenever it is used. Their
// message varies with its version, and is held to text that a shell leaves alone.
var stockLFSHook = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo >&2|printf >&2 "\\n%s\\n\\n") ` +
		`"([\w ,.'()/-]|\\n)*"; exit 2; \}\ngit lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n$`)
})
