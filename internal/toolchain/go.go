package toolchain

import (
	"cmp"
	"os"
	"strings"

	"gopkg.in/ini.v1"

	"porta/internal/config"
)

const goProxy = "https://proxy.golang.org"

func (s *Setup) addGo(o owner) error {
	file, err := o.ini(ini.LoadOptions{KeyValueDelimiters: "="}, cmp.Or(os.Getenv("GOENV"), o.config("go", "env")))
	if err != nil {
		return err
	}
	netrc, err := o.netrc()
	if err != nil {
		return err
	}
	setting := func(name string) string { return cmp.Or(os.Getenv(name), file.Section("").Key(name).Value()) }

	var proxies strings.Builder
	for rest := cmp.Or(setting("GOPROXY"), goProxy+",direct"); rest != ""; {
		entry, separator := rest, ""
		if i := strings.IndexAny(rest, ",|"); i >= 0 {
			entry, separator = rest[:i], rest[i:i+1]
		}
		rest = rest[len(entry)+len(separator):]
		if entry, err = s.goMirror(strings.TrimSpace(entry), netrc); err != nil {
			return err
		}
		proxies.WriteString(entry + separator)
	}
	s.Layer.Env["GOPROXY"] = proxies.String()

	// GOSUMDB is a name with its key, and perhaps a URL.
	switch sums := strings.Fields(setting("GOSUMDB")); {
	case len(sums) == 0:
		s.public(config.PresetGo, "https://sum.golang.org")
	case len(sums) > 1:
		sums[1], err = s.goMirror(sums[1], netrc)
		s.Layer.Env["GOSUMDB"] = sums[0] + " " + sums[1]
	default:
		name, _, _ := strings.Cut(sums[0], "+")
		_, err = s.goMirror(name, netrc)
		s.Layer.Env["GOSUMDB"] = sums[0]
	}
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOTOOLCHAIN"} {
		if value := setting(name); value != "" {
			s.Layer.Env[name] = value
		}
	}
	return err
}

// goMirror allows an entry of GOPROXY, and returns it without its credentials.
func (s *Setup) goMirror(entry string, netrc map[string]login) (string, error) {
	if strings.ContainsAny(entry, ".:") && !strings.Contains(entry, ":/") && !strings.HasPrefix(entry, "/") {
		entry = "https://" + entry
	}
	if strings.TrimSuffix(entry, "/") == goProxy {
		s.public(config.PresetGo, goProxy, "https://storage.googleapis.com/proxy-golang-org-prod") // Large modules are there.
		return entry, nil
	}
	m, err := parseMirror(entry, netrc)
	if m == nil {
		return entry, err
	}
	s.add(m.api(config.PresetGo))
	return m.String(), nil
}
