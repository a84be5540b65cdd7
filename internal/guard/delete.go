package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"porta/internal/paths"
)

// bounds say where the agent may delete. Every path is free of symbolic links.
type bounds struct {
	workspace string
	folders   []string // the workspace, and the others that the agent was given
	temps     []string
	home      string
}

func newBounds(folders []string, env expand.Environ) (b bounds) {
	for _, folder := range folders {
		b.folders = append(b.folders, resolve(folder))
	}
	b.workspace = b.folders[0]
	for _, temp := range []string{env.Get("TMPDIR").String(), "/tmp", "/var/tmp"} {
		if temp != "" {
			b.temps = append(b.temps, resolve(temp))
		}
	}
	if home := env.Get("HOME").String(); home != "" {
		b.home = resolve(home)
	}
	return b
}

// given reports whether path lies in a folder that the agent was given. Being
// started in / or above the home does not give it those.
func (b bounds) given(path string) bool {
	return slices.ContainsFunc(b.folders, func(folder string) bool {
		if b.home != "" && !paths.Within(b.home, folder) && (paths.Within(b.home, path) || paths.Within(path, b.home)) {
			return false
		}
		return folder != "/" && paths.Within(folder, path)
	})
}

// holdsHistory reports whether path, which may be a pattern, is the workspace, its .git, or the objects in that.
func (b bounds) holdsHistory(path string) bool {
	rest, _ := strings.CutPrefix(path, b.workspace)
	return rest == "" || paths.Within(b.workspace, path) &&
		slices.Contains([]string{"/.git", "/.git/*", "/.git/objects", "/.git/objects/*"}, filepath.ToSlash(rest))
}

// scratch reports whether path, which may be a pattern, lies in a temporary
// folder. A workspace or home kept there is no scratch, nor are its neighbours.
func (b bounds) scratch(path string) bool {
	return slices.ContainsFunc(b.temps, func(temp string) bool {
		entry := entryOf(temp, path)
		holds := func(kept string) bool {
			match, _ := filepath.Match(entry, entryOf(temp, kept))
			return match
		}
		return entry != "" && entry != someName && !holds(b.workspace) && !holds(b.home)
	})
}

// riskier returns the one of two folders from which a relative path strays sooner.
func (b bounds) riskier(one, other string) string {
	switch {
	case one == other || paths.Within(b.workspace, one) && paths.Within(one, other):
		return one
	case paths.Within(b.workspace, other) && paths.Within(other, one):
		return other
	case paths.Within(b.workspace, one) && paths.Within(b.workspace, other):
		return filepath.Join(b.workspace, someName)
	}
	return unknown
}

// entryOf returns the name in dir that leads to path, or "".
func entryOf(dir, path string) string {
	rel, err := filepath.Rel(dir, path)
	if err != nil || rel == "." || !filepath.IsLocal(rel) {
		return ""
	}
	entry, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
	return entry
}

// resolve follows the symbolic links in as much of path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return path
	}
	return filepath.Join(resolve(dir), name)
}

// victims returns what deleting pattern removes: a link itself, unless a slash
// follows it. A wildcard among the folders may match a link that leads elsewhere.
func (r *reading) victims(pattern string) []string {
	folder, name := filepath.Split(pattern)
	if _, known := r.resolved[folder]; !known {
		r.resolved[folder] = resolve(folder)
	}
	all := []string{filepath.Join(r.resolved[folder], name)}
	if strings.ContainsAny(folder, "*?[") {
		matches, _ := filepath.Glob(filepath.Clean(folder)) // A bad pattern matches only itself.
		for _, match := range matches {
			if match = resolve(match); filepath.Base(match) != ".git" { // To a shell, * matches no dot.
				all = append(all, filepath.Join(match, name))
			}
		}
	}
	return all
}

func (sh *shell) delete(c command, names ...string) {
	for _, path := range names {
		if path != "" && sh.spend(1) {
			sh.deleteOne(c, path)
		}
	}
}

func (sh *shell) deleteOne(c command, path string) {
	const maxPath = 4096
	full := sh.abs(path)
	if strings.HasPrefix(full, unknown) || len(full) > maxPath {
		sh.refuse(c, "what it deletes is known only once it runs", "print the paths first, then delete them by name")
		return
	}
	pattern := strings.ReplaceAll(full, unknown, someName)
	// Climbing out of the workspace is a slip even where it lands in a temporary folder.
	climbs := !filepath.IsAbs(path) && paths.Within(sh.bounds.workspace, sh.dir)
	for _, target := range sh.victims(pattern) {
		switch b := sh.bounds; {
		case b.holdsHistory(target):
			sh.refuse(c, "it deletes "+target+", and with it all work that was not pushed", "delete only the files that you mean, by name")
		case !b.given(target) && (climbs || !b.scratch(target)):
			sh.refuse(c, "it deletes "+target+", which is outside the workspace "+b.workspace,
				"delete only inside the workspace, or your own files in the temporary folder; for anything else, ask the owner")
		}
	}
}

func (sh *shell) rsync(c command) {
	o := parse(c.args, "-e -f --rsh --filter --exclude --include --exclude-from --include-from --files-from")
	if len(o.operands) < 2 || o.has("-n", "--dry-run") {
		return
	}
	last := len(o.operands) - 1
	isRemote := func(path string) bool { return strings.Contains(path, ":") }
	if o.has("--remove-source-files") {
		sh.delete(c, slices.DeleteFunc(slices.Clone(o.operands[:last]), isRemote)...)
	}
	deletes := slices.ContainsFunc(o.flags, func(f flag) bool { return f.name == "--del" || strings.HasPrefix(f.name, "--delete") })
	if deletes && !isRemote(o.operands[last]) {
		sh.delete(c, o.operands[last]+"/"+someName)
	}
}
