package history

import (
	"bytes"
	"path"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/snapshot"
)

// maxGitFile is the size of the largest index, reflog or list of refs that is looked into.
const maxGitFile = 128 << 20

// A place says where a path lies in a git folder. The zero place is in none.
type place struct {
	gitDir string
	name   string // relative to gitDir; "" for gitDir itself
}

func (r *Run) placeOf(abs string) place {
	if common := string(r.CommonDir); paths.Within(common, abs) {
		return place{common, strings.TrimPrefix(abs[len(common):], "/")}
	}
	for _, folder := range r.Folders {
		if root := string(folder.Root); paths.Within(root, abs) {
			if above, below, found := strings.Cut(abs[len(root):]+"/", "/.git/"); found {
				return place{root + above + "/.git", strings.TrimSuffix(below, "/")}
			}
		}
	}
	return place{}
}

func (p place) isInside() bool { return p.name != "" }

func (p place) has(folder string) bool { return strings.Contains("/"+p.name+"/", "/"+folder+"/") }

// isObject reports whether p is among the objects of a repository, of a submodule or of Git LFS.
func (p place) isObject() bool { return p.has("objects") && !p.has("refs") }

func (p place) holdsLooseObjects() bool {
	matched, _ := path.Match("objects/[0-9a-f][0-9a-f]", p.name) // The pattern is well formed.
	return matched
}

func (p place) is(name string) bool { return path.Base(p.name) == name && !p.has("refs") }

// isTrivial reports whether a change is one that merely looking at a repository makes.
func (h *History) isTrivial(p place, c snapshot.Change) bool {
	switch {
	case c.Op() == snapshot.Touched, p.is("FETCH_HEAD"):
		return true
	case p.is("index") && c.Op() == snapshot.Modified:
		return gitrepo.SameStaged(h.gitFile(c.Old), h.gitFile(c.New))
	}
	return false
}

// gitFile returns a file's bytes. One that cannot be had reads as empty, and so proves nothing.
func (h *History) gitFile(e snapshot.Entry) []byte {
	if e.Kind != snapshot.File || e.Size > maxGitFile {
		return nil
	}
	data, _ := h.Store.Read(e)
	return data
}

// isSiblings reports whether a path in the repository is another work tree's, or as likely to be.
func (r *Run) isSiblings(abs string) bool {
	common, own := string(r.CommonDir), string(r.GitDir)
	if common == own {
		return common != "" && paths.Within(common+"/worktrees", abs)
	}
	return paths.Within(common, abs) && !paths.Within(own, abs)
}

// A Commit is one that a run made.
type Commit struct {
	Repository string // its work tree, relative to the workspace
	ID         string
	Subject    string
}

// Commits returns the commits that a run made, in any repository, even if it
// then reset them. They are read from git's reflogs.
func (h *History) Commits(run *Run) ([]Commit, error) {
	if run.Undo != nil {
		return nil, nil
	}
	var commits []Commit
	for c, err := range h.changes(run, run.Before, run.Last()) {
		if err != nil {
			return nil, err
		}
		place := run.placeOf(c.Path)
		if !place.is("HEAD") || !strings.HasSuffix(c.Path, "/logs/HEAD") || run.isSiblings(c.Path) {
			continue
		}
		repository := run.Relative(path.Dir(place.gitDir))
		if module, ok := strings.CutPrefix(c.Path, string(run.GitDir)+"/modules/"); ok {
			repository = strings.TrimSuffix(module, "/logs/HEAD")
		} else if place.gitDir == string(run.CommonDir) {
			repository = "."
		}
		for _, move := range h.headMoves(c.Old, c.New) {
			// A repository that was moved brings its past along.
			inherited := !c.Old.Exists() && move.at.Before(run.Started.Truncate(timeInReflog))
			if move.makesCommit() && !inherited {
				commits = append(commits, Commit{repository, move.commit, move.detail})
			}
		}
	}
	return commits, nil
}

// headMoves returns the lines that a reflog has gained.
func (h *History) headMoves(before, after snapshot.Entry) (moves []headMove) {
	if before.Content == after.Content {
		return nil
	}
	known := map[string]bool{}
	for line := range bytes.Lines(h.gitFile(before)) {
		known[string(line)] = true
	}
	for line := range bytes.Lines(h.gitFile(after)) {
		if move, ok := parseHeadMove(string(line)); ok && !known[string(line)] {
			moves = append(moves, move)
		}
	}
	return moves
}
