package planted

import (
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/snapshot"
)

// config guards a config file and those that it includes, on any condition, and returns what they will hold.
func (s *scan) config(path string, a age) gitrepo.Config {
	var all gitrepo.Config
	read := map[string]bool{}
	for queue := []string{path}; len(queue) > 0; queue, a = queue[1:], established {
		resolved := s.reach(queue[0], func(resolved string) { s.judgeConfig(resolved, a) })
		if read[resolved] || s.next.stat(resolved).Kind != snapshot.File {
			continue
		}
		read[resolved] = true
		config, _ := gitrepo.ParseConfig(s.next.read(resolved).Data) // A bad one that is still there is the owner's, and stops git.
		for _, entry := range config {
			if _, ok := entry.Key.Includes(); ok {
				queue = append(queue, from(queue[0][:strings.LastIndexByte(queue[0], '/')+1], entry.Value))
			}
		}
		all = append(all, config...)
	}
	return all
}

// judgeConfig takes back the edits that are not inert and leaves the rest, so
// that a repository which the run made still works. The remotes of such a
// repository stay too, listed as unapproved.
func (s *scan) judgeConfig(path string, a age) {
	if !s.first("config", path, a) {
		return
	}
	now, old, ok := s.written(path, a)
	if !ok {
		return
	}
	before, beforeErr := gitrepo.ParseConfig(old.Data)
	after, afterErr := gitrepo.ParseConfig(now.Data)
	if beforeErr != nil || afterErr != nil || !now.isText() || old.exists() && !old.isText() {
		s.setAside(path, now, old)
		return
	}

	unapproved := before.All(gitrepo.Unapproved)
	listed := setOf(slices.Values(unapproved))
	var planted, mends []gitrepo.Edit
	for _, edit := range gitrepo.Diff(before, after) {
		section, _, name := edit.Key.Split()
		runsOwn := a == fresh || len(edit.Old) > 0 && !slices.ContainsFunc(edit.Old, func(url string) bool { return !listed[url] })
		switch {
		case edit.Inert(), edit.Key == gitrepo.Unapproved:
		case a == fresh && section == "remote" && (name == "fetch" || name == "mirror"):
		case edit.Key == "core.worktree" && len(edit.New) == 1 && s.job.writable(s.follow(from(filepath.Dir(path), edit.New[0]))):
		case edit.Key.NamesRemote() && runsOwn && !slices.ContainsFunc(edit.New, namesHelper):
			unapproved = append(unapproved, edit.New...)
			maps.Copy(listed, setOf(slices.Values(edit.New)))
		default:
			planted, mends = append(planted, edit), append(mends, gitrepo.Edit{Key: edit.Key, New: edit.Old})
		}
	}
	if !slices.Equal(unapproved, after.All(gitrepo.Unapproved)) {
		mends = append(mends, gitrepo.Edit{Key: gitrepo.Unapproved, New: unapproved})
	}
	if len(mends) == 0 {
		return
	}

	mended, err := gitrepo.Rewrite(now.Data, mends)
	if err != nil {
		s.setAside(path, now, old)
		return
	}
	now.Data = mended
	if config, _ := gitrepo.ParseConfig(mended); old.exists() && len(gitrepo.Diff(before, config)) == 0 {
		now = old
	}
	s.outcome[path] = now
	if path == s.job.Workspace+"/.git/config" && a == fresh && len(unapproved) > 0 {
		planted = append(planted, gitrepo.Edit{Key: gitrepo.Unapproved, Old: unapproved})
	}
	if len(planted) > 0 {
		s.hold(finding{path: path, edits: planted})
	}
}

func setOf(items iter.Seq[string]) map[string]bool {
	set := map[string]bool{}
	for item := range items {
		set[item] = true
	}
	return set
}

// namesHelper is true of a URL that has git run a program, or that passes for an option.
func namesHelper(url string) bool {
	transport, _, found := strings.Cut(url, "::")
	return found && !strings.ContainsAny(transport, "/[") || strings.HasPrefix(url, "-")
}
