package gitrepo

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"porta/internal/hint"
)

// maxIncludes bounds the files that one config may pull in, and so any cycle among them.
const maxIncludes = 100

// Local returns the repository's own configuration, with its includes in place.
func (r Repo) Local() (Config, error) {
	if !r.Verified() {
		return nil, nil
	}
	config, err := r.Expand(filepath.Join(r.CommonDir, "config"))
	if err != nil || !config.Bool("extensions.worktreeconfig") {
		return config, err
	}
	own, err := r.Expand(filepath.Join(r.GitDir, "config.worktree"))
	return append(config, own...), err
}

// Global returns the system's and the owner's configuration as it applies in r,
// which may be the zero Repo.
func (r Repo) Global() (Config, error) { return r.Expand(GlobalFiles()...) }

// GlobalFiles returns the files that git reads before a repository's own.
func GlobalFiles() []string {
	var files []string
	if !(Config{{Value: os.Getenv("GIT_CONFIG_NOSYSTEM")}}).Bool("") {
		files = append(files, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if file, set := os.LookupEnv("GIT_CONFIG_GLOBAL"); set {
		files = append(files, file)
	} else {
		files = append(files, UserFile("config"), Path("", "~/.gitconfig"))
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == os.DevNull })
}

// UserFile returns the path of a file in the owner's git folder, such as "ignore".
func UserFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), Path("", "~/.config")), "git", name)
}

// Path returns the path that a setting names, relative ones being taken from dir.
func Path(dir, value string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(dir, value)
}

// Includes reports whether k names another config file, and on what condition.
func (k Key) Includes() (condition string, ok bool) {
	_, condition, _ = k.Split()
	return condition, k == "include.path" || k.Shape() == "includeif.*.path"
}

// Expand reads files in turn, putting in place of each include that applies in r what it names.
func (r Repo) Expand(files ...string) (Config, error) {
	var all Config
	included := 0
	var read func(file string) error
	read = func(file string) error {
		config, err := ReadConfig(file)
		if err != nil {
			return err
		}
		for _, entry := range config {
			condition, isInclude := entry.Key.Includes()
			if !isInclude {
				all = append(all, entry)
			} else if dir := filepath.Dir(file); r.meets(condition, dir) {
				if included++; included > maxIncludes {
					return fmt.Errorf("%s: more than %d includes", file, maxIncludes)
				}
				if err := read(Path(dir, entry.Value)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, file := range files {
		if err := read(file); err != nil {
			return nil, hint.With(err, "mend that file; git cannot read it either")
		}
	}
	return all, nil
}

// meets decides the condition of an includeIf that stands in a file of dir.
func (r Repo) meets(condition, dir string) bool {
	if condition == "" || !r.Verified() {
		return condition == ""
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch kind {
	case "gitdir":
		return matches(gitDirPattern(pattern, dir), r.GitDir)
	case "gitdir/i":
		return matches(strings.ToLower(gitDirPattern(pattern, dir)), strings.ToLower(r.GitDir))
	case "onbranch":
		return matches(pattern, r.Branch())
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		config, _ := ReadConfig(filepath.Join(r.CommonDir, "config")) // Local reports a bad one.
		return ok && slices.ContainsFunc(config, func(e Entry) bool {
			return e.Key.Shape() == "remote.*.url" && matches(pattern, e.Value)
		})
	}
	return false
}

func gitDirPattern(pattern, dir string) string {
	if !strings.HasPrefix(pattern, "~/") && !strings.HasPrefix(pattern, "./") && !filepath.IsAbs(pattern) {
		return "**/" + pattern
	}
	base, rest := doublestar.SplitPattern(Path(dir, pattern))
	return cmp.Or(resolve(".", base), base) + "/" + rest
}

func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name) // As in git, a bad pattern matches nothing.
	return matched
}
