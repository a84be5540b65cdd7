package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/hint"
	"porta/internal/sandbox"
)

// A table is a JSON object or a TOML table in an agent's own format, of which
// porta knows only some keys.
type table map[string]any

// at returns the table under a path of keys; nil if there is none.
func (t table) at(keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

func (t table) text(key string) string {
	text, _ := t[key].(string)
	return text
}

// encode writes t in the format that the file's name calls for.
func (t table) encode(name string) ([]byte, error) {
	if filepath.Ext(name) == ".toml" {
		return toml.Marshal(t)
	}
	return json.Marshal(t)
}

// readTable reads a settings file. A missing or empty one has no keys.
func readTable(path string) (table, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); len(bytes.TrimSpace(data)) == 0 {
		return table{}, nil
	}
	decode := json.Unmarshal
	if filepath.Ext(path) == ".toml" {
		decode = toml.Unmarshal
	}
	var t map[string]any
	if err := decode(data, &t); err != nil {
		return nil, hint.With(fmt.Errorf("cannot read %s: %w", path, err), "mend the file; the agent needs it outside porta too")
	}
	return t, nil
}

// A schema sorts the keys of a settings file. Each entry is a pattern for a path
// of keys, as in "tui/theme", and covers what lies below it.
type schema struct {
	// known keys hold no secret and start no program. They apply inside.
	known []string
	// replaced keys are porta's to decide, or mean nothing inside. They win over known.
	replaced []string
}

// rebuild returns the known part of t, with each text passed through clean, and
// the names of the keys that are neither known nor replaced.
func (s schema) rebuild(t table, clean func(string) string) (kept table, unknown []string) {
	var walk func(t table, prefix string, known bool) table
	walk = func(t table, prefix string, known bool) table {
		kept := table{}
		for _, key := range slices.Sorted(maps.Keys(t)) {
			name := prefix + strings.ReplaceAll(key, "/", "_")
			known := known || matches(s.known, name)
			below, isTable := t[key].(map[string]any)
			switch {
			case matches(s.replaced, name):
			case isTable && (known || s.looksInto(name)):
				kept[key] = map[string]any(walk(below, name+"/", known))
			case known:
				kept[key] = cleanValue(t[key], clean)
			default:
				unknown = append(unknown, strings.ReplaceAll(name, "/", "."))
			}
		}
		return kept
	}
	return walk(t, "", false), unknown
}

func (s schema) looksInto(name string) bool {
	return slices.ContainsFunc(s.known, func(pattern string) bool { return strings.HasPrefix(pattern, name+"/") })
}

// cleanValue passes every text in value through clean, in place.
func cleanValue(value any, clean func(string) string) any {
	switch v := value.(type) {
	case string:
		return clean(v)
	case []any:
		for i := range v {
			v[i] = cleanValue(v[i], clean)
		}
	case map[string]any:
		for key := range v {
			v[key] = cleanValue(v[key], clean)
		}
	}
	return value
}

// readOnlyFiles shows each table as a read-only file at its path.
func readOnlyFiles(tables map[string]table) ([]sandbox.Mount, error) {
	var mounts []sandbox.Mount
	for _, path := range slices.Sorted(maps.Keys(tables)) {
		data, err := tables[path].encode(path)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, sandbox.File(path, data))
	}
	return mounts, nil
}
