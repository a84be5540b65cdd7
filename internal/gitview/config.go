package gitview

import (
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

func (v *View) coverConfigs(repo gitrepo.Repo, gitDir string) error {
	for _, name := range []string{"config", "config.worktree"} {
		path := filepath.Join(gitDir, name)
		if !mayExist(path) {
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
	return index.Has(repo.Relative(file))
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
		if resolved, _ := filepath.EvalSymlinks(file); resolved == file {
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
