package view

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"porta/internal/hint"
	"porta/internal/paths"
)

// A pattern is an entry of `hide` or `show`: an absolute path, which may hold *, ** and the like.
type pattern struct {
	text       string
	base, glob string // a folder, and what matches beneath it
	last       string // what matches the last name of the path
}

func (h *host) patterns(key string, texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		base, glob := doublestar.SplitPattern(text)
		for _, dir := range []string{h.place.Home, h.workspace} { // Nothing in their own names is special.
			if rest, ok := strings.CutPrefix(text, dir+"/"); ok {
				base, glob = doublestar.SplitPattern(rest)
				base = filepath.Join(dir, base)
			}
		}
		if !doublestar.ValidatePattern(glob) {
			return nil, hint.With(fmt.Errorf("%s in [sandbox] %s is not a path or pattern", text, key),
				`write it like "data/*.db"; a backslash makes the next character plain`)
		}
		if !paths.Within(h.workspace, base) { // In there, a run could choose where it leads.
			base = h.trace(base).real
		}
		patterns[i] = pattern{text, base, glob, filepath.Base(glob)}
	}
	return patterns, nil
}

// atAnyDepth makes a pattern such as "*.db" match in every folder of the workspace, as git would.
func (p pattern) atAnyDepth(workspace string) pattern {
	if p.base == workspace && !strings.Contains(p.glob, "/") && strings.ContainsAny(p.glob, "*?") {
		p.glob = "**/" + p.glob
	}
	return p
}

// mayMatch is a quick test of a name alone.
func (p pattern) mayMatch(name string) bool { return doublestar.MatchUnvalidated(p.last, name) }

func (p pattern) matches(path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(p.base, "/")+"/")
	return path == p.text || ok && doublestar.MatchUnvalidated(p.glob, rest)
}

// covers reports whether p matches path or a folder above it.
func (p pattern) covers(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if p.matches(path) {
			return true
		}
	}
	return false
}
