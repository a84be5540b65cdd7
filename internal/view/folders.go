package view

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/sandbox"
	"porta/internal/state"
	"porta/internal/workspace"
)

// A Folder is an entry of `read` or `write`, and where it leads.
type Folder struct {
	Named    string // as in porta.toml, made absolute
	Real     string
	Was      string // where it led when it was last accepted, if that was elsewhere
	Writable bool

	links   map[string]string
	inHome  string // its other name, under the private home
	missing bool
}

// pins maps each entry of `read` and `write` to where it led when it was accepted.
type pins map[string]rawPath

func (h *host) pinsFile() string {
	return filepath.Join(h.state.Workspace(h.workspace), "folders.json")
}

// Folders returns where the entries of `write` and `read` lead now, for the
// owner to see before trusting them. It refuses what no run may be given.
func Folders(dir state.Dir, c *config.Config) ([]Folder, error) {
	folders, _, err := newHost(dir, c).folders()
	return folders, err
}

// Accept pins what Folders returned, so that runs start again after one has moved.
func Accept(dir state.Dir, c *config.Config, folders []Folder) error {
	return newHost(dir, c).pin(folders)
}

func (h *host) pin(folders []Folder) error {
	if len(folders) == 0 {
		return nil
	}
	pinned := pins{}
	for _, f := range folders {
		pinned[f.Named] = rawPath(f.Real)
	}
	return durable.WriteJSON(h.pinsFile(), pinned)
}

func (h *host) folders() (folders []Folder, pinned pins, err error) {
	if pinned, _, err = durable.ReadJSON[pins](h.pinsFile()); err != nil {
		return nil, nil, err
	}
	for i, named := range slices.Concat(h.Write, h.Read) {
		t := h.trace(named)
		f := Folder{Named: named, Real: t.real, Writable: i < len(h.Write), links: t.links}
		if f.missing = errors.Is(t.err, fs.ErrNotExist); t.err != nil && !f.missing {
			return nil, nil, hint.With(fmt.Errorf("%s: %w", f.entry(), t.err), "mend the path in porta.toml")
		}
		if flaw := h.flaw(f.Real, f.Writable); flaw != "" {
			return nil, nil, hint.With(fmt.Errorf("%s leads to %s, which %s", f.entry(), f.Real, flaw),
				"name a narrower folder in porta.toml")
		}
		if was := string(pinned[named]); was != f.Real {
			f.Was = was
		}
		if rest, ok := strings.CutPrefix(named, filepath.Clean(h.place.Home)+"/"); ok && !paths.Within(h.workspace, named) && !holdsSettings(rest) {
			f.inHome = filepath.Join(sandbox.Home, rest)
		}
		folders = append(folders, f)
	}
	return folders, pinned, nil
}

func (f Folder) entry() string {
	if f.Writable {
		return fmt.Sprintf("%s in [sandbox] write", f.Named)
	}
	return fmt.Sprintf("%s in [sandbox] read", f.Named)
}

// flaw says why path cannot be shown to a run, or returns "".
func (h *host) flaw(path string, writable bool) string {
	switch {
	case path == "/":
		return "is the whole file system"
	case writable && h.holdsHome(path):
		return "holds your whole home"
	case paths.Within(string(h.state), path):
		return "is part of porta's state"
	case reserved(path), writable && (path == "/etc" || paths.Within(path, "/usr/bin")):
		return "belongs to the system"
	}
	return ""
}

// CheckWorkspace fails if no run may be given w.
func CheckWorkspace(w workspace.Workspace) error {
	defaults, err := w.Parse(workspace.Source{})
	if err != nil {
		return err
	}
	return newHost(w.State, defaults).checkWorkspace()
}

func (h *host) checkWorkspace() error {
	if flaw := h.flaw(h.workspace, true); flaw != "" {
		return hint.With(fmt.Errorf("the workspace would be %s, which %s", h.workspace, flaw),
			"change to a project's own folder; `porta init` there makes that folder the workspace")
	}
	return nil
}

// pinnedFolders returns the workspace and then the folders, each of which exists
// and leads where it did when it was accepted.
func (h *host) pinnedFolders(memory *memory) ([]Folder, error) {
	if err := h.checkWorkspace(); err != nil {
		return nil, err
	}
	folders, pinned, err := h.folders()
	if err != nil {
		return nil, err
	}
	folders = append([]Folder{{Named: h.workspace, Real: h.workspace, Writable: true}}, folders...)
	for _, f := range folders {
		if f.Writable {
			memory.noteWritable(f.Real)
		}
	}
	const mend = "a run may have done this; if it is what you want, accept it with `porta trust`"
	fresh := false
	for _, f := range folders[1:] {
		if f.Was != "" {
			return nil, hint.With(fmt.Errorf("%s now leads to %s, not to %s", f.entry(), f.Real, f.Was), mend)
		}
		if _, known := pinned[f.Named]; !known {
			fresh = true
			if at := memory.plantedLink(f.links); at != "" {
				return nil, hint.With(fmt.Errorf("%s leads to %s by the symlink %s", f.entry(), f.Real, at), mend)
			}
		}
		if f.missing && !f.Writable {
			return nil, hint.With(fmt.Errorf("%s does not exist", f.entry()),
				"make it, or take it out of porta.toml")
		}
		if f.missing {
			if err := os.MkdirAll(f.Real, 0o777); err != nil {
				return nil, hint.With(fmt.Errorf("%s: %w", f.entry(), err), "make it, or take it out of porta.toml")
			}
		}
	}
	if fresh {
		err = h.pin(folders[1:])
	}
	return folders, err
}

// holdsSettings knows the folders of a home in which a run has settings of its own.
func holdsSettings(inHome string) bool {
	return slices.Contains([]string{".config", ".local", ".local/share", ".cargo", ".m2", ".codex", ".claude"}, inHome)
}
