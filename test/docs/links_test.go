//go:build linux

package docs

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)|src="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// links returns what a page links to in the repository, as a path from its root and an anchor.
func (p page) links() (targets []string) {
	for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
		switch target := match[1] + match[2]; {
		case strings.Contains(target, "://"):
		case target[0] == '#':
			targets = append(targets, p.name+target)
		default:
			targets = append(targets, path.Join(path.Dir(p.name), target))
		}
	}
	return targets
}

func brokenLinks(all []page) (broken []string) {
	headings := map[string]bool{}
	for _, p := range all {
		for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
			headings[p.name+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")] = true
		}
	}
	for _, p := range all {
		for _, target := range p.links() {
			if _, err := os.Stat(filepath.Join(rig.Repository(), target)); err != nil && !headings[target] {
				broken = append(broken, p.name+" -> "+target)
			}
		}
	}
	return broken
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, broken := range brokenLinks(pages(t)) {
		t.Error(broken)
	}
	control := parse("docs/a.md", "## `porta b`\n[1](#porta-b) [2](../go.mod) [3](#c) [4](d.md)")
	if broken := brokenLinks([]page{control}); !slices.Equal(broken, []string{"docs/a.md -> docs/a.md#c", "docs/a.md -> docs/d.md"}) {
		t.Errorf("of two broken links, it found %q", broken)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	all := pages(t)
	listed := all[slices.IndexFunc(all, func(p page) bool { return p.name == "README.md" })].links()
	for _, p := range all {
		if p.name != "README.md" && !slices.Contains(listed, p.name) {
			t.Errorf("README.md does not link to %s", p.name)
		}
	}
}
