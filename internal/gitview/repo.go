package gitview

import (
	"errors"
	"os"
	"path/filepath"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
)

func (v *View) showRepo(repo gitrepo.Repo) error {
	v.mount(sandbox.Writable(repo.CommonDir, repo.CommonDir))
	if socket := repo.CommonDir + "/fsmonitor--daemon.ipc"; mayExist(socket) {
		v.mount(sandbox.Hidden(socket))
	}
	if dotGit := filepath.Join(repo.Root, ".git"); dotGit != repo.GitDir {
		v.freeze(dotGit)
	}
	if repo.Linked() {
		v.freeze(filepath.Dir(repo.GitDir), repo.GitDir+"/commondir", repo.GitDir+"/gitdir", repo.CommonDir+"/modules")
		v.mount(sandbox.Writable(repo.GitDir, repo.GitDir))
		v.Sheltered = append(v.Sheltered, repo.CommonDir+"/modules")
		v.freeze(repo.CommonDir+"/HEAD", repo.CommonDir+"/index")
	}

	own := append([]string{repo.GitDir}, gitrepo.Modules(repo.GitDir)...)
	var others []string
	if repo.Linked() {
		own, others = append(own, repo.CommonDir), gitrepo.Modules(repo.CommonDir)
	}
	for _, gitDir := range repo.Worktrees() {
		dirs := append([]string{gitDir}, gitrepo.Modules(gitDir)...)
		switch {
		case gitDir == repo.GitDir:
		case !repo.Linked() && paths.Within(repo.Root, gitrepo.LinkedWorkTree(gitDir)):
			for _, dir := range dirs { // Part of the workspace, and free to be removed.
				if err := v.showNested(dir); err != nil {
					return err
				}
			}
		default:
			others, v.Sheltered = append(others, dirs...), append(v.Sheltered, gitDir)
			if !repo.Linked() {
				v.anchor(repo.GitDir, filepath.Dir(gitDir))
				v.freeze(gitDir)
			}
		}
	}

	for _, gitDir := range own {
		v.anchor(repo.GitDir, gitDir)
		if err := errors.Join(v.coverConfigs(repo, gitDir), v.coverHooks(gitDir)); err != nil {
			return err
		}
	}
	for _, gitDir := range others {
		if err := v.coverConfigs(repo, gitDir); err != nil {
			return err
		}
	}
	return nil
}

// mayExist also holds of what cannot be looked at.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !gitrepo.Missing(err)
}

// freeze makes those of targets that exist read-only.
func (v *View) freeze(targets ...string) {
	for _, path := range targets {
		if info, err := os.Lstat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			v.mount(sandbox.ReadOnly(path, path))
		}
	}
}

// anchor makes a mount point of each folder beneath top down to dir, so that
// no rename can carry a real config to where the next run would not cover it.
func (v *View) anchor(top, dir string) {
	for ; dir != top && paths.Within(top, dir); dir = filepath.Dir(dir) {
		v.mount(sandbox.Writable(dir, dir))
	}
}
