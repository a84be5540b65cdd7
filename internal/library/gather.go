package library

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"porta/internal/document"
	"porta/internal/hint"
)

// Gather reads the given files, and the documents in the given folders and below. In a folder it passes over what
// starts with a dot, and follows no link.
//
// A document is named by its path from the workspace, so that adding it again, alone or with its folder,
// edits it. Outside the workspace the path starts at the folder that was given.
func Gather(workspace string, paths []string) ([]File, []LeftOut, error) {
	g := gathering{workspace: workspace, seen: map[string]bool{}}
	for _, path := range paths {
		if err := g.take(path); err != nil {
			return nil, nil, err
		}
	}
	return g.files, g.left, nil
}

type gathering struct {
	workspace string
	files     []File
	left      []LeftOut
	seen      map[string]bool
	bytes     int
}

func (g *gathering) take(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return hint.With(err, "give the paths of files or folders")
	}
	dir, start := path, "."
	if !info.IsDir() {
		dir, start = filepath.Dir(path), filepath.Base(path)
	}
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if !info.IsDir() {
		return g.file(root, start)
	}
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch dotted := path != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			g.left = append(g.left, LeftOut{g.name(root, path), err})
		case dotted && entry.IsDir():
			return fs.SkipDir
		case !dotted && !entry.IsDir():
			return g.file(root, path)
		}
		return nil
	})
}

func (g *gathering) name(root *os.Root, path string) string {
	if within, err := filepath.Rel(g.workspace, filepath.Join(root.Name(), path)); err == nil && filepath.IsLocal(within) {
		return filepath.ToSlash(within)
	}
	return path
}

func (g *gathering) file(root *os.Root, path string) error {
	whole := filepath.Join(root.Name(), path)
	if g.seen[whole] {
		return nil
	}
	g.seen[whole] = true
	data, err := readDocument(root, path)
	if err != nil {
		g.left = append(g.left, LeftOut{g.name(root, path), err})
	} else {
		g.files = append(g.files, File{g.name(root, path), data})
	}
	if g.bytes += len(data); g.bytes > MaxBytes || len(g.files) > MaxDocuments {
		return tooMuch()
	}
	return nil
}

// readDocument reads one byte past the limit, for document.Read to refuse.
func readDocument(root *os.Root, path string) ([]byte, error) {
	if err := document.CheckName(path); err != nil {
		return nil, err
	}
	switch info, err := root.Lstat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, hint.With(errors.New("it is not a regular file"), "for a link, give the path that it leads to")
	}
	file, err := root.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
}
