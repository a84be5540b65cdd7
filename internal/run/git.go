package run

import (
	"context"
	"fmt"
	"path/filepath"

	"porta/internal/gitrepo"
	"porta/internal/gitview"
)

type gitPart struct {
	pins gitrepo.Pins
	view *gitview.View
}

func (r *run) pinRepository(context.Context) (err error) {
	if r.git.pins, err = gitrepo.Pin(r.Workspace.Dir(), r.view.WorkTree); err != nil {
		return err
	}
	if repo := r.git.pins.Repo; repo.Root != "" && !repo.Verified() {
		r.notice("git had no repository: "+filepath.Join(repo.Root, ".git")+" leads to a folder that does not name this workspace in return",
			"if you made it, run `git worktree repair` in a linked worktree, and otherwise `git config core.worktree \"$PWD\"`")
	} else if repo.Root == "" {
		r.noticeOuterRepository()
	}
	return nil
}

// noticeOuterRepository explains why git does not work in a workspace that is one tracked folder of a checkout.
func (r *run) noticeOuterRepository() {
	repo, _ := gitrepo.Find(r.Workspace.Root)
	if tracked, _ := repo.Tracked(); len(tracked.Under(repo.Relative(r.Workspace.Root))) == 0 {
		return
	}
	up, _ := filepath.Rel(r.Workspace.Root, repo.Root) // Both are absolute.
	r.notice("git could not commit or push: the repository "+repo.Root+" is more than this workspace",
		fmt.Sprintf("move porta.toml there, or set [sandbox] read = [%q] and write = [%q]", up, up+"/.git"))
}

// addGit gives the run its private git files. The sweep reads and removes them.
func (r *run) addGit(context.Context) (err error) {
	var hidden []string
	for _, h := range r.view.Hidden {
		hidden = append(hidden, h.Path)
	}
	if r.git.view, err = gitview.Open(r.Workspace.Dir(), r.git.pins.Repo, r.view.GitDirs, hidden); err != nil {
		return err
	}
	r.add(r.git.view.Layer)
	if r.git.view.OwnerSigns && r.git.pins.Repo.Verified() && !r.Config.Git.Sign {
		r.notice("you sign your commits, but those made in a run are unsigned",
			"to have them signed outside the walls, set [git] sign = true in porta.toml")
	}
	return nil
}
