package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"porta/internal/config"
	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/hint"
)

// ErrUntrusted says that the porta.toml on disk is not the one that the owner trusted.
var ErrUntrusted = errors.New("not trusted")

func (w Workspace) trustedCopy() string { return filepath.Join(w.Dir(), "trusted.toml") }

// Source is the text of a porta.toml. The zero Source is a file that does not exist.
type Source struct {
	Text   []byte
	Exists bool
}

// Equal reports whether two sources say the same, whatever line endings git checked them out with.
func (s Source) Equal(other Source) bool {
	lf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return s.Exists == other.Exists && bytes.Equal(lf(s.Text), lf(other.Text))
}

func readSource(path string) (Source, error) {
	text, err := gitrepo.ReadFile(path, config.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return Source{}, nil
	}
	if err != nil {
		return Source{}, &config.Error{Line: 1, Err: hint.With(err, "it must be a plain file of at most 1 MiB that you can read")}
	}
	return Source{text, true}, nil
}

// OnDisk reads the workspace's porta.toml as it is now, trusted or not.
func (w Workspace) OnDisk() (Source, error) { return readSource(w.File()) }

// Parse returns the configuration that source would give this workspace if it were trusted here.
func (w Workspace) Parse(source Source) (*config.Config, error) { return w.parse(source, w.Root) }

func (w Workspace) parse(source Source, base string) (*config.Config, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, hint.With(err, "set HOME")
	}
	return config.Parse(source.Text, config.Place{Root: w.Root, Base: base, Home: home})
}

// trusted returns the copy that governs w, and the workspace it was trusted in:
// w, or the main work tree of a linked worktree that has no copy of its own.
func (w Workspace) trusted() (Source, Workspace, error) {
	source, err := readSource(w.trustedCopy())
	if err != nil || source.Exists {
		return source, w, err
	}
	if repo, found := gitrepo.At(w.Root); found && repo.Verified() && repo.Main != "" {
		w.Root = repo.Main
		source, err = readSource(w.trustedCopy())
	}
	return source, w, err
}

// TrustedSource returns the text that the owner last trusted for this workspace.
func (w Workspace) TrustedSource() (Source, error) {
	source, _, err := w.trusted()
	return source, err
}

// Trusted returns the configuration that the owner last trusted, or the
// defaults, whatever is on disk now. Use Config before starting or executing anything.
func (w Workspace) Trusted() (*config.Config, error) {
	source, origin, err := w.trusted()
	if err != nil {
		return nil, err
	}
	return w.parse(source, origin.Root)
}

// Config returns the trusted configuration, provided that it is in force.
func (w Workspace) Config() (*config.Config, error) {
	if err := w.InForce(); err != nil {
		return nil, err
	}
	return w.Trusted()
}

// Governing returns the workspace whose porta.toml InForce looks at.
func (w Workspace) Governing() Workspace {
	_, origin, _ := w.trusted() // InForce tells of a copy that cannot be read.
	return w.orOrigin(origin)
}

// orOrigin is for a linked worktree, in which an untracked porta.toml is not checked out.
func (w Workspace) orOrigin(origin Workspace) Workspace {
	if origin != w {
		if _, err := os.Stat(w.File()); errors.Is(err, fs.ErrNotExist) {
			return origin
		}
	}
	return w
}

// InForce fails unless the file on disk is the one that was trusted, or there never was one.
func (w Workspace) InForce() error {
	trusted, origin, err := w.trusted()
	if err != nil {
		return err
	}
	w = w.orOrigin(origin)
	onDisk, err := w.OnDisk()
	if err != nil || onDisk.Equal(trusted) {
		return err
	}
	if _, err := w.Parse(onDisk); err != nil {
		return err
	}
	const review = "run `porta trust` in %s: it shows what the file grants, and asks you"
	switch {
	case !onDisk.Exists:
		return hint.With(fmt.Errorf("%s is gone, and its absence is %w", w.File(), ErrUntrusted),
			"put it back, or run `porta trust` in %s to go on with the defaults", w.Root)
	case !trusted.Exists:
		return hint.With(fmt.Errorf("%s is %w", w.File(), ErrUntrusted), review, w.Root)
	default:
		return hint.With(fmt.Errorf("%s has changed, and the change is %w", w.File(), ErrUntrusted), review, w.Root)
	}
}

// Trust keeps source as this workspace's configuration. The zero Source goes back to the defaults.
func (w Workspace) Trust(source Source) error {
	if source.Exists {
		return durable.WriteFile(w.trustedCopy(), source.Text, 0o600)
	}
	if err := os.Remove(w.trustedCopy()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
