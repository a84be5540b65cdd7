// Package gitview lets a run use git while the repository's hooks and config
// stay the owner's. Objects, refs and the index are the real ones. Each config
// file is covered, inside only, by a symlink to a private copy that holds no
// credential, so git's lock-and-rename lands there; each hooks folder is covered
// by a copy. [Read] tells afterwards what the run wrote to them.
package gitview

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
)

// inside is where a run finds the private files.
const inside = "/run/porta/git"

// View is git as one run sees it.
type View struct {
	// Layer belongs after the layers that show the workspace and the private home.
	Layer sandbox.Layer
	// OwnerSigns says that the owner's commits in this repository are normally signed.
	OwnerSigns bool
	// Sheltered are the folders that the run cannot write: real hooks, and other work trees' git folders.
	Sheltered []string
	// Credentials are the covered config files that hold any.
	Credentials []string

	dir    string
	copies copies
}

// copies is what Read needs. It lies beside the private files, out of the run's reach.
type copies struct {
	Configs []configCopy
	Hooks   []hooksCopy
}

type configCopy struct {
	Real, Private string
	Start         []byte
}

func privateDir(dir string) string { return filepath.Join(dir, "private") }
func copiesFile(dir string) string { return filepath.Join(dir, "copies.json") }

// Dir returns where the view of a workspace's run lies, given that workspace's state folder.
// It holds whatever the run put there: remove it once the run is over.
func Dir(stateDir string) string { return filepath.Join(stateDir, "git") }

// Open prepares a view in the [Dir] of stateDir, which does not exist yet.
// repo may be unverified or zero: then only the owner's global settings apply.
// nested lists the git folders of other repositories that the run can write,
// and hidden the files there that it finds empty.
func Open(stateDir string, repo gitrepo.Repo, nested, hidden []string) (*View, error) {
	dir := Dir(stateDir)
	v := &View{dir: dir}
	if err := os.MkdirAll(privateDir(dir), 0o700); err != nil {
		return nil, err
	}
	v.mount(sandbox.Writable(privateDir(dir), inside))
	if err := v.showSettings(repo, hidden); err != nil {
		return nil, err
	}
	if repo.Verified() {
		if err := v.showRepo(repo); err != nil {
			return nil, err
		}
	}
	if err := v.showOthers(filepath.Join(stateDir, "git-credentials.json"), nested); err != nil {
		return nil, err
	}
	v.Layer.Mounts = slices.DeleteFunc(v.Layer.Mounts, func(m sandbox.Mount) bool { // What is hidden stays so.
		return slices.ContainsFunc(hidden, func(path string) bool { return paths.Within(path, m.Target) })
	})
	data, err := json.Marshal(v.copies)
	if err != nil {
		return nil, err
	}
	// Not synced: losing it loses only the run's private settings, and most runs change none.
	return v, os.WriteFile(copiesFile(dir), data, 0o600)
}

// Configure adds to the run's global git configuration, before the run starts.
func (v *View) Configure(settings gitrepo.Config) error {
	f, err := os.OpenFile(filepath.Join(privateDir(v.dir), "global"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(settings.Encode())
	return errors.Join(err, f.Close())
}

func (v *View) mount(m sandbox.Mount) { v.Layer.Mounts = append(v.Layer.Mounts, m) }

// showSettings gives the run a ~/.gitconfig made from the owner's. It lasts for this run only.
func (v *View) showSettings(repo gitrepo.Repo, hidden []string) error {
	global, err := repo.Global()
	if err != nil {
		return err
	}
	local, err := repo.Local()
	if err != nil {
		return err
	}
	v.OwnerSigns = slices.Concat(global, local).Bool("commit.gpgsign")

	settings := append(rebuild(global, personal), insideRun()...)
	for _, file := range []struct {
		key         gitrepo.Key
		name, extra string
	}{{"core.excludesfile", "ignore", ignoring(hidden)}, {"core.attributesfile", "attributes", ""}} {
		var data []byte
		// A run could have made a path in the workspace lead to a secret.
		if path := gitrepo.Path(repo.Root, cmp.Or(global.Get(file.key), gitrepo.UserFile(file.name))); !paths.Through(repo.Root, path) {
			data, _ = gitrepo.ReadFile(path, gitrepo.MaxConfig) // git too skips one that it cannot read.
		}
		if data = append(data, file.extra...); len(data) == 0 {
			continue
		}
		if err := os.WriteFile(filepath.Join(privateDir(v.dir), file.name), data, 0o600); err != nil {
			return err
		}
		settings = append(settings, gitrepo.Entry{Key: file.key, Value: inside + "/" + file.name})
	}
	v.mount(sandbox.Link(sandbox.Home+"/.gitconfig", inside+"/global"))
	return v.Configure(settings)
}

// ignoring returns patterns that keep "git add -A" from committing hidden files, which seem empty.
func ignoring(hidden []string) string {
	var patterns strings.Builder
	for _, path := range hidden {
		if repo, found := gitrepo.Find(filepath.Dir(path)); found {
			literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
			patterns.WriteString("\n" + literal.Replace(strings.TrimPrefix(path, repo.Root)))
		}
	}
	return patterns.String()
}

func (v *View) showRepo(repo gitrepo.Repo) error {
	v.mount(sandbox.Writable(repo.CommonDir, repo.CommonDir))
	if socket := repo.CommonDir + "/fsmonitor--daemon.ipc"; exists(socket) {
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

// showOthers covers nested repositories, and every config that held a credential at the last
// run: that run may have taken its folder's HEAD away, so that it passes for no repository now.
func (v *View) showOthers(memory string, nested []string) error {
	known, _, err := durable.ReadJSON[[]string](memory)
	if err != nil {
		return err
	}
	dirs := slices.Clone(nested)
	for _, file := range known {
		if real, _ := filepath.EvalSymlinks(file); real == file {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	for _, gitDir := range dirs {
		if err := v.showNested(gitDir); err != nil {
			return err
		}
	}
	if slices.Sort(v.Credentials); slices.Equal(known, v.Credentials) {
		return nil
	}
	return durable.WriteJSON(memory, v.Credentials)
}

// showNested covers another repository's config only if it holds a credential,
// since a folder with a mount in it cannot be deleted.
func (v *View) showNested(gitDir string) error {
	if slices.ContainsFunc(v.copies.Configs, func(c configCopy) bool { return filepath.Dir(c.Real) == gitDir }) {
		return nil
	}
	nested := gitrepo.Repo{GitDir: gitDir, CommonDir: gitDir}
	if config, err := nested.Expand(gitDir+"/config", gitDir+"/config.worktree"); err == nil && holdsCredential(config) {
		return v.coverConfigs(nested, gitDir)
	}
	return nil
}

func exists(path string) bool {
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

func (v *View) coverConfigs(repo gitrepo.Repo, gitDir string) error {
	for _, name := range []string{"config", "config.worktree"} {
		path := filepath.Join(gitDir, name)
		if !exists(path) {
			continue
		}
		config, err := gitrepo.Repo{GitDir: gitDir, CommonDir: repo.CommonDir}.Expand(path)
		if gitDir == repo.CommonDir {
			config, err = repo.Expand(path)
		}
		if err != nil {
			return err
		}
		private := "config-" + strconv.Itoa(len(v.copies.Configs))
		start := rebuild(config, structural).Encode()
		if err := os.WriteFile(filepath.Join(privateDir(v.dir), private), start, 0o600); err != nil {
			return err
		}
		v.copies.Configs = append(v.copies.Configs, configCopy{path, private, start})
		v.mount(sandbox.Link(path, inside+"/"+private))
		v.hideCredentialFiles(repo, path, config)
		if holdsCredential(config) {
			v.Credentials = append(v.Credentials, path)
		}
	}
	return nil
}

// hideCredentialFiles hides the files in the repository from which a config takes credentials.
func (v *View) hideCredentialFiles(repo gitrepo.Repo, path string, expanded gitrepo.Config) {
	var files []string
	config, _ := gitrepo.ReadConfig(path) // It has just been read.
	for _, e := range config {
		if _, ok := e.Key.Includes(); ok {
			file := gitrepo.Path(filepath.Dir(path), e.Value)
			if included, _ := gitrepo.ReadConfig(file); holdsCredential(included) {
				files = append(files, file)
			}
		}
	}
	for _, e := range expanded {
		if _, file, ok := strings.Cut(e.Value, "--file"); ok && strings.HasPrefix(string(e.Key), "credential.") {
			files = append(files, gitrepo.Path(repo.Root, strings.Trim(file, `= "'`)))
		}
	}
	for _, file := range files {
		if paths.Within(repo.CommonDir, file) || paths.Within(repo.Root, file) && !tracked(repo, file) {
			v.mount(sandbox.Hidden(file))
		}
	}
}

func tracked(repo gitrepo.Repo, file string) bool {
	index, _ := repo.Tracked() // In doubt, the file is hidden.
	return index.Has(strings.TrimPrefix(file, repo.Root+"/"))
}
