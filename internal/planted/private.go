package planted

import (
	"maps"
	"slices"

	"porta/internal/gitrepo"
)

// addPrivate adds what the run wrote to its private copies.
func (s *scan) addPrivate(private Private) {
	for _, path := range slices.Sorted(maps.Keys(private.Edits)) {
		owners, _ := gitrepo.ParseConfig(s.next.read(path).Data)
		values := owners.Values()
		var edits []gitrepo.Edit
		for _, edit := range private.Edits[path] {
			if edit = withCredentials(edit, values[edit.Key]); !slices.Equal(edit.Old, edit.New) {
				edits = append(edits, edit)
			}
		}
		if len(edits) > 0 {
			s.hold(finding{path: path, edits: edits, private: true})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(private.Hooks)) {
		hook, err := readNode(private.Hooks[path])
		if err == nil && !hook.same(s.now.read(path)) && !hook.isLFSHook() {
			s.hold(finding{path: path, node: hook, private: true})
		}
	}
}

// withCredentials turns an edit of a private copy into one of the real values, which may have credentials that the copy lacks.
func withCredentials(edit gitrepo.Edit, owners []string) gitrepo.Edit {
	values := slices.Clone(edit.New)
	for _, value := range owners {
		if i := slices.Index(values, gitrepo.Public(value)); i >= 0 {
			values[i] = value
		}
	}
	return gitrepo.Edit{Key: edit.Key, Old: owners, New: values}
}
