package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/view"
)

// Bounds on what is copied from the owner's folder for one agent, before each run.
const (
	maxFileSize = 4 << 20
	maxBytes    = 16 << 20
	maxEntries  = 10_000
)

// A transfer carries one agent's settings from the owner's folder to the private home.
type transfer struct {
	place   config.Place
	dir     string                 // the command's folder
	planted func(path string) bool // whether some run could have chosen what is there
	from    string                 // the agent's folder, the owner's
	home    *os.Root               // hostile: earlier runs have written to it
	to      string                 // the agent's folder in home
	tools   bool                   // whether porta.toml has any

	redactor       *redactor
	copied         func(bytes int64)
	above          []fs.FileInfo // the folders being copied
	entries, bytes int64
	leftOut        []Omission
}

// newTransfer finds the owner's folder. The home is left for the caller to open.
func newTransfer(run Run, k kind) (*transfer, error) {
	place := run.Config.Place
	from, err := filepath.Abs(cmp.Or(os.Getenv(k.folderVariable), filepath.Join(place.Home, k.folder)))
	if err != nil {
		return nil, err
	}
	planted, err := view.Reach(run.State, run.Config)
	if err != nil {
		return nil, err
	}
	if planted(from) {
		return nil, hint.With(fmt.Errorf("its login and settings are in %s, which a run can write", from),
			"keep them outside every workspace and write folder, and point %s there", k.folderVariable)
	}
	return &transfer{
		place: place, dir: cmp.Or(run.Dir, place.Root), planted: planted, from: from, to: k.folder,
		tools:    len(run.Config.Tools)+len(run.Config.Collections) > 0,
		redactor: newRedactor(run.State.Join("agents", k.name+"-scans.json")), copied: run.Copied,
	}, nil
}

// path returns where the owner keeps the file of this name.
func (t *transfer) path(name string) string { return filepath.Join(t.from, name) }

// read reads settings, which may decide where the owner's credential goes, and learns the secrets in them.
func (t *transfer) read(path string) (table, error) {
	if t.planted(path) {
		return nil, hint.With(fmt.Errorf("%s leads into a folder that a run can write", path), "replace the link with a copy")
	}
	settings, err := readTable(path)
	t.redactor.learnAll(settings)
	return settings, err
}

// rebuild returns what applies inside of the settings that were read from name.
func (t *transfer) rebuild(name string, settings table, s schema) table {
	kept, unknown := s.rebuild(settings, func(text string) string { return t.clean(name, text) })
	if len(unknown) > 0 {
		t.omit(name, strings.Join(unknown, ", "))
	}
	return kept
}

func (t *transfer) clean(name, text string) string {
	cleaned := t.redactor.redact(text)
	if cleaned != text {
		t.omit(name, "what looks like a secret")
	}
	return cleaned
}

func (t *transfer) omit(name, what string) {
	if o := (Omission{t.path(name), what}); !slices.Contains(t.leftOut, o) {
		t.leftOut = append(t.leftOut, o)
	}
}

// write makes a file in the agent's private folder. It follows no link that a
// run has left: reset has removed everything of the name.
func (t *transfer) write(name string, data []byte, perm fs.FileMode) error {
	name = filepath.Join(t.to, name)
	if err := t.home.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return t.home.WriteFile(name, data, perm)
}

func (t *transfer) writeTable(name string, settings table) error {
	data, err := settings.encode(name)
	if err != nil {
		return err
	}
	return t.write(name, data, 0o600)
}

// each calls do with the name of every entry of the owner's folder dir that fits a pattern.
func (t *transfer) each(dir string, patterns []string, do func(name string) error) error {
	entries, err := os.ReadDir(t.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if matches(patterns, entry.Name()) {
			if err := do(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// copy carries instructions: a file or a folder, through the owner's links,
// with its secrets taken out.
func (t *transfer) copy(name string) error {
	path, base := t.path(name), filepath.Base(name)
	info, err := os.Stat(path)
	if err != nil || strings.HasPrefix(base, ".") || base == "node_modules" {
		return nil // The owner's own agent passes over a dead link too.
	}
	t.entries++
	switch {
	case t.entries > maxEntries || t.bytes > maxBytes:
		t.omit("", "instructions past the first 16 MiB or 10,000 files")
	case t.planted(path):
		t.omit(name, "all of it: the link leads into a folder that a run can write")
	case info.IsDir():
		return t.copyFolder(name, info)
	case !info.Mode().IsRegular():
	case view.IsSecret(path):
		t.omit(name, "all of it: the name is a secret file's")
	case info.Size() > maxFileSize:
		t.omit(name, "all of it: it is larger than 4 MiB")
	default:
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if t.bytes += int64(len(data)); t.copied != nil {
			defer t.copied(int64(len(data)))
		}
		return t.write(name, []byte(t.clean(name, string(data))), info.Mode().Perm()|0o600)
	}
	return nil
}

func (t *transfer) copyFolder(name string, info fs.FileInfo) error {
	if slices.ContainsFunc(t.above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
		return nil // A link leads back up.
	}
	t.above = append(t.above, info)
	defer func() { t.above = t.above[:len(t.above)-1] }()
	return t.each(name, []string{"*"}, t.copy)
}

// copyBeside is copy for a file in another folder of the owner's home.
func (t *transfer) copyBeside(folder, name string) error {
	from, to := t.from, t.to
	defer func() { t.from, t.to = from, to }()
	t.from, t.to = filepath.Join(t.place.Home, folder), folder
	return t.copy(name)
}
