package view

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/paths"
)

// judge hides what a lead points at, if it must be hidden.
func (s *search) judge(l lead) error {
	if l.unreadable {
		if slices.ContainsFunc(s.folders, func(f Folder) bool { return f.Real == l.path }) {
			return hint.With(fmt.Errorf("cannot search %s for secrets", l.path), "make it readable: chmod u+rx")
		}
		s.hidden[l.path] = Unreadable
		return nil
	}
	if l.gitConfig && s.writable(l.path) {
		s.gitDirs[filepath.Dir(l.path)] = true // The run is given a copy of this one, less its tokens.
	} else if l.gitConfig {
		l.suspicion = ifCredential
	}
	f, err := identify(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && !s.inFolders(l.path):
		return nil
	case err != nil:
		return err
	case f.kind == fs.ModeSymlink:
		return s.judgeTarget(l)
	case f.kind == fs.ModeSocket, f.kind == fs.ModeNamedPipe:
		// What an earlier run left behind must stay removable, or its server would not start again.
		if !s.writable(l.path) || f.kind == fs.ModeSocket && !abandoned(l.path) {
			s.hidden[l.path] = Socket
		}
	default:
		for _, known := range s.grounds(l, f) {
			known.Path, known.ID = rawPath(l.path), f.id
			s.conceal(known, f)
		}
	}
	return nil
}

// grounds returns each reason to hide a file: those that are remembered, and any new one.
func (s *search) grounds(l lead, f file) []secret {
	grounds := slices.DeleteFunc(slices.Concat(s.byID[f.id], s.byPath[rawPath(l.path)]), func(known secret) bool {
		return s.released(known, l.path)
	})
	add := func(hide string) {
		if !slices.ContainsFunc(grounds, func(known secret) bool { return known.Hide == hide }) {
			grounds = append(grounds, secret{
				Origin: rawPath(l.path), Workspace: rawPath(s.workspace), Hide: hide, Show: strings.Join(s.Show, "\n"),
			})
		}
	}
	if f.kind.IsRegular() && !s.shown(l.path) && l.suspicion.confirmed(l.path) && !s.tracked(l.path) {
		add("")
	}
	if l.hide != "" {
		add(l.hide)
	}
	return grounds
}

// judgeTarget judges what a symlink leads to by the symlink's name.
func (s *search) judgeTarget(l lead) error {
	t := s.trace(l.path)
	holdsFolder := slices.ContainsFunc(s.folders, func(f Folder) bool { return paths.Within(t.real, f.Real) })
	if t.err != nil || !s.inFolders(t.real) || holdsFolder || paths.Within(string(s.state), t.real) {
		return nil //nolint:nilerr // A symlink that leads nowhere shows nothing.
	}
	if s.shown(l.path) || isTemplate(filepath.Base(t.real)) {
		l.suspicion = harmless
	}
	l.path = t.real
	return s.judge(l)
}

func (s *search) conceal(known secret, f file) {
	if known.Hide != "" {
		s.hidden[string(known.Path)] = Configured
	} else if s.hidden[string(known.Path)] == "" {
		s.hidden[string(known.Path)] = Secret
	}
	s.masked = append(s.masked, known)
	if !slices.Contains(s.byPath[known.Path], known) {
		s.again = s.again || f.kind.IsRegular() && f.links > 1 && len(s.byID[f.id]) == 0
		s.memory.noteSecret(known)
		s.index(known)
	}
}

func (s *search) index(known secret) {
	s.byPath[known.Path] = append(s.byPath[known.Path], known)
	s.byID[known.ID] = append(s.byID[known.ID], known)
}

// shown reports whether the owner has handed path over by name.
func (s *search) shown(path string) bool {
	return slices.ContainsFunc(s.show, func(p pattern) bool { return p.covers(path) }) ||
		slices.ContainsFunc(s.folders, func(f Folder) bool { return f.Real == path })
}

// released reports whether a remembered secret, now at path, is one no longer.
// A run can move a file to a place that `show` names, so the entry must also name
// where the file was first hidden, or have been written since.
func (s *search) released(known secret, path string) bool {
	if known.Hide != "" {
		return false
	}
	if !s.shown(path) {
		return s.committed(path)
	}
	return s.shown(string(known.Origin)) || string(known.Workspace) == s.workspace &&
		slices.ContainsFunc(s.show, func(p pattern) bool {
			return p.covers(path) && !slices.Contains(strings.Split(known.Show, "\n"), p.text)
		})
}

// committed reports whether the owner has put the file at path in git, as it is
// now. A run can add its name, but only with the empty content that it sees.
func (s *search) committed(path string) bool {
	if !s.tracked(path) {
		return false
	}
	repo, _ := gitrepo.Find(filepath.Dir(path))
	content, err := gitrepo.ReadFile(path, maxInspected)
	return err == nil && len(content) > 0 && repo.Staged(content)
}

// tracked reports whether the nearest repository tracks path.
func (s *search) tracked(path string) bool {
	if s.moved[filepath.Base(path)] && !s.spared[path] {
		return false
	}
	repo, found := gitrepo.Find(filepath.Dir(path))
	if !found {
		return false
	}
	index, known := s.indexes[repo.Root]
	if !known {
		index, _ = repo.Tracked() // A damaged index vouches for nothing.
		s.indexes[repo.Root] = index
	}
	s.spared[path] = index.Has(strings.TrimPrefix(path, repo.Root+"/"))
	return s.spared[path]
}
