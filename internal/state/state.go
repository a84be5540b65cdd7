// Package state names the places in porta's state folder.
package state

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"porta/internal/hint"
)

// Dir is porta's state folder: an absolute path, free of symlinks, that only its owner can enter.
type Dir string

// Open returns $XDG_STATE_HOME/porta, making it if need be.
func Open() (Dir, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) { // The XDG specification has a relative path ignored.
		home, err := os.UserHomeDir()
		if err != nil {
			return "", hint.With(err, "set HOME or XDG_STATE_HOME")
		}
		base = filepath.Join(home, ".local", "state")
	}
	dir, err := At(filepath.Join(base, "porta"))
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot use the state folder: %w", err),
			"set XDG_STATE_HOME to a folder of your own")
	}
	return dir, nil
}

// At returns the state folder at path, making it if need be.
func At(path string) (Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(path)
	return Dir(path), err
}

// Join returns a path inside the state folder.
func (d Dir) Join(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// Database returns the path of the SQLite database.
func (d Dir) Database() string { return d.Join("porta.db") }

// Workspace returns the folder for what porta keeps about the workspace at root. It may not exist yet.
func (d Dir) Workspace(root string) string {
	sum := sha256.Sum256([]byte(root))
	return d.Join("workspaces", hex.EncodeToString(sum[:16]))
}

// NewID returns a random name for a request or a run: 50 bits, in characters
// that are hard to mistake for one another when typed back.
func NewID() string {
	const alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
	id := make([]byte, 10)
	rand.Read(id)
	for i, b := range id {
		id[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(id)
}
