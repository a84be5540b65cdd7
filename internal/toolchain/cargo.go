package toolchain

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/config"
	"porta/internal/route"
	"porta/internal/sandbox"
)

// cargoConfig is the part of Cargo's config.toml and credentials.toml that says where crates come from.
type cargoConfig struct {
	Registries map[string]cargoRegistry `toml:"registries,omitempty"`
	Sources    map[string]cargoSource   `toml:"source,omitempty"`
}

type cargoRegistry struct {
	Index string `toml:"index"`
	Token string `toml:"token,omitempty"`
}

type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
}

func (s *Setup) addCargo(o owner) error {
	registries, sources, err := o.cargo()
	if err != nil {
		return err
	}
	inside := cargoConfig{map[string]cargoRegistry{}, map[string]cargoSource{}}
	for _, name := range slices.Sorted(maps.Keys(registries)) {
		index, placeholder, err := s.cargoMirror(registries[name].Index, registries[name].Token)
		if err != nil {
			return err
		}
		if index != "" {
			// Cargo will not ask a registry that wants a token unless it has one.
			inside.Registries[name] = cargoRegistry{index, placeholder}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		if source.Registry, _, err = s.cargoMirror(source.Registry, ""); err != nil {
			return err
		}
		if source != (cargoSource{}) {
			inside.Sources[name] = source
		}
	}
	if sources["crates-io"].ReplaceWith == "" {
		s.public(config.PresetCargo, "https://index.crates.io")
	}
	s.public(config.PresetCargo, "https://static.crates.io") // Many mirrors of the index link there too.
	s.Layer.Env["CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"] = "cargo:token"
	text, err := toml.Marshal(inside)
	s.file(sandbox.Home+"/.cargo/config.toml", text)
	return err
}

// cargoMirror allows an index, and returns its URL without credentials. The
// URL is "" for an index that is not served over HTTP.
func (s *Setup) cargoMirror(index, token string) (clean, placeholder string, err error) {
	url, sparse := strings.CutPrefix(index, "sparse+")
	m, err := parseMirror(url, nil)
	if m == nil {
		return "", "", err
	}
	if token != "" {
		m.login = login{header: "Authorization", secret: token}
	}
	api := m.api(config.PresetCargo, "index")
	if clean = m.String(); sparse {
		clean = "sparse+" + clean
	} else {
		api.Allow = append(api.Allow, route.MustRules("POST /**/git-upload-pack")...)
	}
	s.add(api)
	if token != "" {
		placeholder = api.Credential.Placeholder()
	}
	return clean, placeholder, nil
}

func (o owner) cargo() (map[string]cargoRegistry, map[string]cargoSource, error) {
	registries, sources := map[string]cargoRegistry{}, map[string]cargoSource{}
	for _, name := range []string{"config.toml", "config", "credentials.toml", "credentials"} {
		var file cargoConfig
		if err := readTOML(o, filepath.Join(o.path("CARGO_HOME", ".cargo"), name), &file); err != nil {
			return nil, nil, err
		}
		for name, r := range file.Registries {
			registries[name] = cargoRegistry{Index: cmp.Or(r.Index, registries[name].Index), Token: cmp.Or(r.Token, registries[name].Token)}
		}
		maps.Copy(sources, file.Sources)
	}
	for name, r := range registries {
		variable := "CARGO_REGISTRIES_" + variableName(name)
		registries[name] = cargoRegistry{Index: cmp.Or(os.Getenv(variable+"_INDEX"), r.Index), Token: cmp.Or(os.Getenv(variable+"_TOKEN"), r.Token)}
	}
	return registries, sources, nil
}
