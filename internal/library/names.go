package library

import (
	"context"
	"path/filepath"
	"strings"
)

// Resolve returns the documents that a person at a terminal means: each by its name, by the path of its file in
// the workspace, or by an end of its name that no other has. What means no one document is returned as it came.
func (l *Library) Resolve(ctx context.Context, collection string, typed []string) (names []string, err error) {
	entries, err := l.List(ctx, []string{collection})
	published, ending := map[string]bool{}, map[string][]string{}
	for _, e := range entries {
		published[e.Name] = true
		for end, more := e.Name, true; more; _, end, more = strings.Cut(end, "/") {
			ending[end] = append(ending[end], e.Name)
		}
	}
	for _, name := range typed {
		path, _ := filepath.Abs(name) // A path that cannot be told matches nothing.
		path, _ = filepath.Rel(l.config.Place.Root, path)
		switch path = filepath.ToSlash(path); {
		case published[name]:
		case published[path]:
			name = path
		case len(ending[name]) == 1:
			name = ending[name][0]
		}
		names = append(names, name)
	}
	return names, err
}
