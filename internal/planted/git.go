package planted

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/snapshot"
)

// isGitDir reports whether git would take dir for a repository. "git init" completes any folder named .git.
func isGitDir(t tree, dir string) bool {
	has := func(name string) bool { return t.stat(dir + "/" + name).exists() }
	return t.stat(dir).isDir() && (filepath.Base(dir) == ".git" || has("HEAD") && (has("objects") || has("commondir")))
}

// ageOf returns the age of all that is in a git folder.
func (s *scan) ageOf(gitDir string) age {
	return age(s.job.writable(gitDir) && !isGitDir(s.before, gitDir))
}

// checkout guards what git would run in the work tree root.
func (s *scan) checkout(root string) {
	dotGit := root + "/.git"
	gitDir := dotGit
	if !s.next.stat(dotGit).isDir() {
		gitDir = s.pointer(dotGit, "gitdir: ", established, s.job.writable)
	}
	if gitDir != "" && isGitDir(s.next, gitDir) {
		moved := s.job.writable(dotGit) && !s.next.read(dotGit).same(s.before.read(dotGit))
		s.hooksPaths(s.gitDir(gitDir), root, age(moved) || s.ageOf(gitDir))
	}
}

// pointer guards a file that names a git folder, and returns that folder. The
// run may write one as git itself does: a plain file naming a folder that allowed accepts.
func (s *scan) pointer(file, prefix string, a age, allowed func(dir string) bool) string {
	leadsTo := func(text []byte) string {
		name := strings.TrimRight(strings.TrimPrefix(string(text), prefix), "\r\n")
		if !filepath.IsAbs(name) {
			name = filepath.Dir(file) + "/" + name
		}
		return s.follow(name)
	}
	resolved := s.reach(file, func(resolved string) {
		if now, old, ok := s.written(resolved, a); ok && (resolved != file || !now.isText() || bytes.ContainsRune(now.Data, 0) || !allowed(leadsTo(now.Data))) {
			s.setAside(resolved, now, old)
		}
	})
	if s.next.stat(resolved).Kind != snapshot.File {
		return resolved
	}
	return leadsTo(s.next.read(resolved).Data)
}

// from returns the path that git makes of a setting, leaving ".." for follow to take after symlinks.
func from(dir, value string) string {
	switch {
	case strings.HasPrefix(value, "~/"):
		return gitrepo.Path(dir, value)
	case filepath.IsAbs(value):
		return value
	}
	return dir + "/" + value
}

// gitDir guards what git runs from one of its own folders, and returns the configuration that will apply there.
func (s *scan) gitDir(dir string) gitrepo.Config {
	a := s.ageOf(dir)
	s.symlinks(dir, a)
	s.lines(dir+"/objects/info/alternates", a, func(line string) bool {
		return line[0] == '"' || !s.job.writable(s.follow(from(dir+"/objects", strings.TrimSuffix(line, "\n"))))
	})
	config := s.config(dir+"/config.worktree", a)
	s.lines(dir+"/rebase-merge/git-rebase-todo", a, runsCommand)
	s.lines(dir+"/rebase-merge/strategy", a, namesProgram)
	s.lines(dir+"/sequencer/opts", a, func(line string) bool {
		return strings.Contains(strings.ToLower(line), "strategy") && namesProgram(line)
	})

	common := s.pointer(dir+"/commondir", "", a, func(common string) bool { return common+"/worktrees" == filepath.Dir(dir) })
	if s.next.stat(common).isDir() {
		dir, a = common, s.ageOf(common)
	}
	if s.first("git", dir, established) {
		s.gitDirs = append(s.gitDirs, dir)
		s.hooks(dir+"/hooks", a)
		s.tree(dir + "/remotes") // Older ways to name a remote.
		s.tree(dir + "/branches")
	}
	config = append(config, s.config(dir+"/config", a)...)
	for _, workTree := range config.All("core.worktree") {
		s.follow(from(dir, workTree))
	}
	return config
}

// symlinks guards each one in a git folder, since git writes through them: a
// commit message of the run's choosing could land in any file of the owner's.
func (s *scan) symlinks(dir string, a age) {
	if !s.job.writable(dir) || !s.first("symlinks", dir, a) {
		return
	}
	for name, kind := range s.next.list(dir) {
		switch kind {
		case snapshot.Folder:
			s.symlinks(dir+"/"+name, a)
		case snapshot.Symlink:
			s.judge(dir+"/"+name, a)
		default:
		}
	}
}

func runsCommand(todo string) bool {
	words := strings.Fields(todo)
	return len(words) > 0 && (words[0] == "exec" || words[0] == "x")
}

// namesProgram is true of a merge strategy that git would look for in the work tree.
func namesProgram(strategy string) bool { return strings.ContainsAny(strategy, `/\`) }

// lines takes out of one of git's lists only the harmful lines that the run
// added, so that what it is for, such as a rebase in progress, can go on.
func (s *scan) lines(path string, a age, harmful func(line string) bool) {
	s.reach(path, func(resolved string) {
		now, old, ok := s.written(resolved, a)
		if !ok {
			return
		}
		if !now.isText() {
			s.setAside(resolved, now, old)
			return
		}
		owners := setOf(strings.Lines(string(old.Data)))
		kept := node{Kind: snapshot.File, Perm: now.Perm}
		for line := range strings.Lines(string(now.Data)) {
			if !harmful(line) || owners[line] {
				kept.Data = append(kept.Data, line...)
			}
		}
		if len(kept.Data) < len(now.Data) {
			s.setAside(resolved, now, kept)
		}
	})
}

// hooksPaths guards the files of a work tree that its configuration has git run.
func (s *scan) hooksPaths(local gitrepo.Config, root string, a age) {
	for _, entry := range slices.Concat(s.global, local) {
		switch entry.Key.Shape() {
		case "core.hookspath":
			dir := from(root, entry.Value)
			s.hooks(dir, a && age(strings.HasPrefix(dir, root+"/") && !filepath.IsAbs(entry.Value)))
			if parent, ok := strings.CutSuffix(filepath.Clean(dir), "/_"); ok { // husky's wrappers run the files above them.
				s.hooks(parent, established)
			}
		case "core.fsmonitor", "core.sshcommand", "core.pager", "core.editor", "sequence.editor", "credential.helper",
			"filter.*.clean", "filter.*.smudge", "filter.*.process", "diff.external", "diff.*.textconv", "diff.*.command",
			"merge.*.driver", "hook.*.command":
			for word := range strings.FieldsSeq(entry.Value) {
				s.file(from(root, strings.Trim(word, `!"';`)))
			}
		}
	}
}

// hooks guards a folder of hooks, with the helpers that they keep beside them.
func (s *scan) hooks(path string, a age) {
	dir := s.file(path)
	if !s.next.stat(dir).isDir() || !s.first("hooks", dir, a) {
		return
	}
	for name := range s.next.list(dir) {
		switch hook := dir + "/" + name; {
		case strings.HasSuffix(name, ".sample"):
		case strings.HasSuffix(name, ".d"):
			s.tree(hook)
		case a == fresh && !strings.Contains(name, "."): // No hook's name has a dot.
			s.judge(hook, fresh)
			s.file(hook)
		default:
			s.file(hook)
		}
	}
}
