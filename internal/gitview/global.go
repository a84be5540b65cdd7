package gitview

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
)

// showSettings gives the run a ~/.gitconfig made from the owner's, and the variables that name them.
// The file lasts for this run only.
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
	ignore, attributes := hiddenPatterns(hidden)
	if attributes != "" {
		settings = append(settings, gitrepo.Entry{Key: "filter." + hiddenFilter + ".clean", Value: keepStaged})
	}
	for _, file := range []struct {
		key         gitrepo.Key
		name, extra string
	}{{"core.excludesfile", "ignore", ignore}, {"core.attributesfile", "attributes", attributes}} {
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
	v.Layer.Env = map[string]string{}
	for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"} {
		if value := os.Getenv(name); value != "" {
			v.Layer.Env[name] = value
		}
	}
	v.mount(sandbox.Link(sandbox.Home+"/.gitconfig", inside+"/global"))
	return v.Configure(settings)
}
