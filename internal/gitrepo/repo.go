// Package gitrepo reads a git repository without ever running git in it, since
// a repository's config, hooks and filters run code. It takes every file as
// hostile: none can block it, exhaust it or choose a folder for it.
package gitrepo

import (
	"os"
	"path/filepath"
	"strings"

	"porta/internal/paths"
)

// Repo says where a checkout keeps its parts. Its paths are absolute and free of symlinks.
type Repo struct {
	Root      string // the work tree
	GitDir    string // its HEAD and index; "" unless Verified
	CommonDir string // objects, refs, config and hooks; GitDir, but for a linked worktree
	Main      string // a linked worktree's main work tree, if there is one
}

// Verified reports whether Root and its git folder name each other. If not,
// Root/.git points at a folder of anyone's choosing, which is never followed.
func (r Repo) Verified() bool { return r.GitDir != "" }

// Linked reports whether r was made by "git worktree add".
func (r Repo) Linked() bool { return r.GitDir != r.CommonDir }

// Relative returns git's name for a path in the work tree.
func (r Repo) Relative(path string) string { return strings.TrimPrefix(path, r.Root+"/") }

// Find returns the checkout that holds dir.
func Find(dir string) (repo Repo, found bool) {
	for dir = resolve(".", dir); dir != ""; dir = filepath.Dir(dir) {
		if repo, found = At(dir); found || dir == filepath.Dir(dir) {
			break
		}
	}
	return repo, found
}

// At returns the checkout whose work tree is root, a path free of symlinks.
func At(root string) (repo Repo, found bool) {
	dotGit := filepath.Join(root, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil, info.IsDir() && !paths.Exists(dotGit, "HEAD"):
		return Repo{}, false
	case info.IsDir() && paths.Exists(dotGit, "commondir"):
		return Repo{Root: root}, true
	case info.IsDir():
		return Repo{Root: root, GitDir: dotGit, CommonDir: dotGit}, true
	}

	gitDir := Pointer(dotGit)
	if gitDir == "" {
		return Repo{Root: root}, true
	}
	if !paths.Exists(gitDir, "commondir") {
		if configuredWorkTree(gitDir) != root {
			return Repo{Root: root}, true
		}
		return Repo{Root: root, GitDir: gitDir, CommonDir: gitDir}, true
	}
	common := Pointer(filepath.Join(gitDir, "commondir"))
	if filepath.Dir(gitDir) != filepath.Join(common, "worktrees") || LinkedWorkTree(gitDir) != root {
		return Repo{Root: root}, true
	}
	return Repo{Root: root, GitDir: gitDir, CommonDir: common, Main: mainWorkTree(common)}, true
}

// Pointer returns the folder that a ".git" or "commondir" file leads to, or "" if it leads nowhere.
func Pointer(file string) string {
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return resolve(".", file)
	}
	return resolve(filepath.Dir(file), strings.TrimPrefix(readLine(file), "gitdir: "))
}

// LinkedWorkTree returns the work tree that a folder of "worktrees" links back to, or "".
func LinkedWorkTree(gitDir string) string {
	root, ok := strings.CutSuffix(readLine(filepath.Join(gitDir, "gitdir")), "/.git")
	if !ok {
		return ""
	}
	return resolve(gitDir, root)
}

func mainWorkTree(common string) string {
	if filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return configuredWorkTree(common)
}

// configuredWorkTree follows the link by which a submodule's git folder names its checkout.
func configuredWorkTree(gitDir string) string {
	for _, name := range []string{"config.worktree", "config"} {
		if config, err := ReadConfig(filepath.Join(gitDir, name)); err == nil && config.Get("core.worktree") != "" {
			return resolve(gitDir, config.Get("core.worktree"))
		}
	}
	return ""
}

// Modules returns the git folders of the submodules kept in gitDir, at any depth.
func Modules(gitDir string) []string { return modulesIn(filepath.Join(gitDir, "modules")) }

// modulesIn descends because a submodule's name may hold slashes.
func modulesIn(dir string) []string {
	var found []string
	for _, sub := range subfolders(dir) {
		if paths.Exists(sub, "HEAD") {
			found = append(append(found, sub), Modules(sub)...)
		} else {
			found = append(found, modulesIn(sub)...)
		}
	}
	return found
}

// Worktrees returns the git folders of the linked worktrees.
func (r Repo) Worktrees() []string { return subfolders(filepath.Join(r.CommonDir, "worktrees")) }

// subfolders follows no symlink, not even dir itself.
func subfolders(dir string) []string {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(dir) // What cannot be listed cannot be used.
	var found []string
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}

// Branch returns the branch that is checked out, or "".
func (r Repo) Branch() string {
	if branch, ok := strings.CutPrefix(readLine(filepath.Join(r.GitDir, "HEAD")), "ref: refs/heads/"); ok && r.Verified() {
		return branch
	}
	return ""
}

// resolve returns where path, taken from base, really is, or "" if there is no such place.
func resolve(base, path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		base, _ = filepath.Abs(base)
		path = base + string(filepath.Separator) + path // Join would take ".." before symlinks.
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}

func readLine(path string) string {
	data, _ := ReadFile(path, 8<<10)
	return strings.TrimRight(string(data), "\r\n")
}
