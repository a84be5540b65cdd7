package gitview

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/sandbox"
)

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
