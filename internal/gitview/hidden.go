package gitview

import (
	"os"
	"path/filepath"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/sandbox"
)

// A hidden file seems empty, and git must not record it so. It ignores one that is
// untracked, and passes any other through a filter that answers with what is staged.
const (
	hiddenFilter = "porta-hidden"
	// The patterns apply in every repository, so a namesake that has content passes as it is.
	keepStaged = "if test -s %f; then cat; else git cat-file blob :0:%f 2>/dev/null || true; fi"
)

// hiddenPatterns returns the lines for git's ignore and attributes files.
func hiddenPatterns(hidden []string) (ignore, attributes string) {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", "[[:space:]]", "\t", "?", "\n", "?", "\r", "?")
	var ignored, filtered strings.Builder
	for _, path := range hidden {
		if repo, found := gitrepo.Find(filepath.Dir(path)); found {
			line := "\n/" + literal.Replace(repo.Relative(path))
			ignored.WriteString(line)
			filtered.WriteString(line + " filter=" + hiddenFilter + line + "/** filter=" + hiddenFilter)
		}
	}
	return ignored.String(), filtered.String()
}

// showTracked puts an empty file at each tracked path in a hidden folder, or git would record it as deleted.
func (v *View) showTracked(hidden []string) {
	indexes := map[string]gitrepo.Paths{}
	for _, dir := range hidden {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		repo, _ := gitrepo.Find(filepath.Dir(dir))
		if _, read := indexes[repo.Root]; !read {
			indexes[repo.Root], _ = repo.Tracked() // git can do nothing with a damaged index either.
		}
		for _, name := range indexes[repo.Root].Under(repo.Relative(dir)) {
			// A run wrote the index, so only what is there has a stand-in.
			if path := repo.Root + "/" + name; isPlainFile(path) {
				v.mount(sandbox.File(path, nil))
			}
		}
	}
}

// isPlainFile reports whether path is that of a regular file, with no symlink or ".." in it.
func isPlainFile(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	info, err := os.Lstat(resolved)
	return resolved == path && err == nil && info.Mode().IsRegular()
}
