package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"porta/internal/config"
	"porta/internal/durable"
	"porta/internal/paths"
	"porta/internal/state"
)

// crowded is the length past which a list in memory loses the entries whose files are gone.
const crowded = 1000

// memory is what outlasts a run, out of its reach. All workspaces share it,
// since a run can turn a sub-folder into a workspace of its own.
type memory struct {
	record
	state   state.Dir
	added   record
	dropped map[secret]bool
}

type record struct {
	Secrets  []secret  `json:"secrets"`
	Writable []rawPath `json:"writable"` // every folder that some run could write
}

// A secret is a file that was hidden. Its identity finds it again after a run
// has moved it, and its path after the owner's editor has replaced it.
type secret struct {
	Path      rawPath  `json:"path"`
	ID        identity `json:"id"`
	Origin    rawPath  `json:"origin"`         // where it was first hidden
	Workspace rawPath  `json:"workspace"`      // by which
	Hide      string   `json:"hide,omitempty"` // for which entry of `hide`, if any
	Show      string   `json:"show,omitempty"` // the entries of `show` at that time, a line each
}

// An identity names a file wherever it is moved. Device numbers change from
// boot to boot and inode numbers are reused, but not with the same birth time.
type identity struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born"`
}

// rawPath keeps, in JSON, a path that is not valid UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = rawPath(path)
	return err
}

func recall(dir state.Dir) (*memory, error) {
	m := &memory{state: dir, dropped: map[secret]bool{}}
	var err error
	m.record, _, err = durable.ReadJSON[record](m.file())
	return m, err
}

func (m *memory) file() string { return m.state.Join("view.json") }

// Reach returns a test of whether some run, of this workspace or any other,
// could have chosen what an absolute path leads to.
func Reach(dir state.Dir, c *config.Config) (func(path string) bool, error) {
	m, err := recall(dir)
	h := newHost(dir, c)
	return func(path string) bool { return c.AgentCanWrite(path) || m.planted(h.trace(path)) }, err
}

// planted reports whether some run could have chosen where a trail leads.
func (m *memory) planted(way trail) bool {
	return m.wasWritable(way.real) || m.plantedLink(way.links) != ""
}

// plantedLink returns one of links that some run could have made, or "".
func (m *memory) plantedLink(links map[string]string) string {
	for at := range links {
		if m.wasWritable(at) {
			return at
		}
	}
	return ""
}

// wasWritable reports whether some run could have chosen what is at path.
func (m *memory) wasWritable(path string) bool {
	return slices.ContainsFunc(m.Writable, func(dir rawPath) bool { return paths.Within(string(dir), path) })
}

func (m *memory) noteWritable(dir string) {
	if !m.wasWritable(dir) {
		m.Writable = append(m.Writable, rawPath(dir))
		m.added.Writable = append(m.added.Writable, rawPath(dir))
	}
}

func (m *memory) noteSecret(s secret) {
	m.Secrets = append(m.Secrets, s)
	m.added.Secrets = append(m.added.Secrets, s)
}

// forgetUnnamed drops what a workspace hid for entries that its `hide` no longer has.
func (m *memory) forgetUnnamed(workspace string, hide []string) {
	m.Secrets = slices.DeleteFunc(m.Secrets, func(s secret) bool {
		if s.Hide != "" && string(s.Workspace) == workspace && !slices.Contains(hide, s.Hide) {
			m.dropped[s] = true
		}
		return m.dropped[s]
	})
}

// save merges the changes, if there are any, with those that other runs have made meanwhile.
// searched is the workspace in which every folder has just been searched, or "".
func (m *memory) save(searched string) error {
	if len(m.added.Secrets)+len(m.added.Writable)+len(m.dropped) == 0 {
		return nil
	}
	lock := flock.New(m.state.Join("view.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, _, err := durable.ReadJSON[record](m.file())
	if err != nil {
		return err
	}
	stored.Secrets = append(stored.Secrets, m.added.Secrets...)
	stored.Secrets = slices.DeleteFunc(stored.Secrets, func(s secret) bool {
		return m.dropped[s] || len(stored.Secrets) > crowded && s.gone(searched)
	})
	stored.Writable = append(stored.Writable, m.added.Writable...)
	if len(stored.Writable) > crowded {
		stored.Writable = slices.DeleteFunc(stored.Writable, missing)
	}
	m.added, m.dropped = record{}, map[secret]bool{}
	return durable.WriteJSON(m.file(), stored)
}

// gone reports whether the file is known not to lie anywhere that a run could have put it.
func (s secret) gone(searched string) bool {
	if string(s.Workspace) == searched {
		return !s.inPlace()
	}
	return missing(s.Workspace) && missing(s.Path)
}

func (s secret) inPlace() bool {
	file, err := identify(string(s.Path))
	return err == nil && file.id == s.ID
}

func (s secret) name() string { return filepath.Base(string(s.Path)) }

func missing(path rawPath) bool {
	_, err := os.Lstat(string(path))
	return errors.Is(err, fs.ErrNotExist)
}
