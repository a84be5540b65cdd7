package toolchain

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"porta/internal/config"
)

// An index is a Python package index, as uv.toml has it.
type index struct {
	Name     string `toml:"name,omitempty"`
	URL      string `toml:"url"`
	Default  bool   `toml:"default,omitempty"`
	Explicit bool   `toml:"explicit,omitempty"`
}

// addPython gives pip and uv each the indexes that the owner gave it, or else the other's.
func (s *Setup) addPython(o owner) error {
	pip, err := o.pipIndexes()
	if err != nil {
		return err
	}
	uv, err := o.uvIndexes()
	if err != nil {
		return err
	}
	netrc, err := o.netrc()
	if err != nil {
		return err
	}
	if len(pip) == 0 {
		pip = uv
	} else if len(uv) == 0 {
		uv = pip
	}
	if pip, err = s.allowIndexes(pip, netrc); err != nil {
		return err
	}
	if uv, err = s.allowIndexes(uv, netrc); err != nil {
		return err
	}
	s.public(config.PresetPython, "https://files.pythonhosted.org") // Many mirrors link there too.

	s.file("/etc/pip.conf", pipConf(pip))
	text, err := toml.Marshal(struct {
		LinkMode string  `toml:"link-mode"`
		Index    []index `toml:"index,omitempty"`
	}{"copy", uv}) // No hard link can join the cache in the home to the workspace.
	s.file("/etc/uv/uv.toml", text)
	return err
}

// allowIndexes returns the indexes without their credentials.
func (s *Setup) allowIndexes(indexes []index, netrc map[string]login) (clean []index, err error) {
	if !slices.ContainsFunc(indexes, func(i index) bool { return i.Default }) {
		s.public(config.PresetPython, "https://pypi.org")
	}
	for _, i := range indexes {
		m, err := parseMirror(i.URL, netrc)
		if err != nil {
			return nil, err
		}
		if m != nil {
			variable := "UV_INDEX_" + variableName(i.Name)
			if password := os.Getenv(variable + "_PASSWORD"); i.Name != "" && password != "" {
				m.login = login{user: cmp.Or(os.Getenv(variable+"_USERNAME"), "__token__"), secret: password}
			}
			s.add(m.api(config.PresetPython, "simple", "+simple"))
			i.URL = m.String()
		}
		clean = append(clean, i)
	}
	return clean, nil
}

func variableName(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))
}

func pipConf(indexes []index) []byte {
	text := []byte("[global]\ndisable-pip-version-check = true\n")
	if i := slices.IndexFunc(indexes, func(i index) bool { return i.Default }); i >= 0 {
		text = fmt.Appendf(text, "index-url = %s\n", indexes[i].URL)
	}
	var extra, plain []string
	for _, i := range indexes {
		if !i.Default && !i.Explicit {
			extra = append(extra, i.URL)
		}
		if rest, ok := strings.CutPrefix(i.URL, "http://"); ok { // pip skips these unless told.
			host, _, _ := strings.Cut(rest, "/")
			plain = append(plain, host)
		}
	}
	return fmt.Appendf(text, "extra-index-url = %s\ntrusted-host = %s\n", strings.Join(extra, " "), strings.Join(plain, " "))
}

func (o owner) pipIndexes() ([]index, error) {
	file, err := o.ini(ini.LoadOptions{AllowPythonMultilineValues: true, Insensitive: true},
		"/etc/xdg/pip/pip.conf", "/etc/pip.conf", filepath.Join(o.home, ".pip", "pip.conf"), o.config("pip", "pip.conf"),
		os.Getenv("PIP_CONFIG_FILE"))
	if err != nil {
		return nil, err
	}
	setting := func(key string) string {
		value := os.Getenv("PIP_" + variableName(key))
		for _, section := range []string{"install", "global"} {
			keys := file.Section(section).KeysHash()
			value = cmp.Or(value, keys[key], keys[strings.ReplaceAll(key, "-", "_")])
		}
		return value
	}
	return indexList(setting("index-url"), strings.Fields(setting("extra-index-url"))), nil
}

func (o owner) uvIndexes() ([]index, error) {
	indexes := indexList(cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL")),
		strings.Fields(os.Getenv("UV_INDEX")+" "+os.Getenv("UV_EXTRA_INDEX_URL")))
	for _, path := range []string{os.Getenv("UV_CONFIG_FILE"), o.config("uv", "uv.toml"), "/etc/uv/uv.toml"} {
		var file struct {
			Index []index  `toml:"index"`
			Main  string   `toml:"index-url"`
			Extra []string `toml:"extra-index-url"`
		}
		if err := readTOML(o, path, &file); err != nil {
			return nil, err
		}
		for _, i := range append(file.Index, indexList(file.Main, file.Extra)...) {
			if !slices.ContainsFunc(indexes, func(earlier index) bool {
				return i.Default && earlier.Default || i.Name != "" && i.Name == earlier.Name
			}) {
				indexes = append(indexes, i)
			}
		}
	}
	return indexes, nil
}

// indexList reads entries that are each a URL or "name=URL".
func indexList(main string, extra []string) []index {
	var indexes []index
	for n, entry := range append([]string{strings.TrimSpace(main)}, extra...) {
		i := index{URL: entry, Default: n == 0}
		if name, url, named := strings.Cut(entry, "="); named && !strings.Contains(name, "/") {
			i.Name, i.URL = name, url
		}
		if entry != "" {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
