// Package toolchain makes package managers work inside a run: it turns the
// presets of porta.toml, and the owner's own settings for each tool, into rules
// for the proxy and settings for the run.
//
// The owner's files are never shown to a run. Their mirrors are written out
// again without credentials, and the proxy adds those outside the walls.
package toolchain

import (
	"errors"
	"fmt"
	"slices"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/route"
	"porta/internal/sandbox"
	"porta/internal/state"
	"porta/internal/view"
)

// A Setup is what a workspace's presets add to a run.
type Setup struct {
	APIs  []egress.API
	Layer sandbox.Layer
	// Off says, for each preset that is left out, which of the owner's files a run could have written.
	Off []string
}

// Load returns the setup for the presets that c names. It gives the same APIs in
// every process that has the same settings, so a request can be approved later.
func Load(dir state.Dir, c *config.Config) (*Setup, error) {
	s := &Setup{Layer: sandbox.Layer{Env: map[string]string{}}}
	if len(c.Network.Presets) == 0 {
		return s, nil
	}
	reach, err := view.Reach(dir, c)
	if err != nil {
		return nil, err
	}
	o := owner{home: c.Place.Home, reach: reach}
	for _, preset := range slices.Compact(slices.Sorted(slices.Values(c.Network.Presets))) {
		var add func(*Setup, owner) error
		switch preset {
		case config.PresetGo:
			add = (*Setup).addGo
		case config.PresetNpm:
			add = (*Setup).addNpm
		case config.PresetPython:
			add = (*Setup).addPython
		case config.PresetCargo:
			add = (*Setup).addCargo
		case config.PresetMaven:
			add = (*Setup).addMaven
		default:
			continue
		}
		// To fall back on the public registry would let anyone there answer for a private package.
		if err := add(s, o); errors.Is(err, errInReach) {
			s.Off = append(s.Off, fmt.Sprintf("the %s preset is off: %v", preset, err))
		} else if err != nil {
			return nil, fmt.Errorf("the %s preset: %w", preset, err)
		}
	}
	return s, nil
}

// public lets a run download from each URL, with no credential.
func (s *Setup) public(preset config.Preset, urls ...string) {
	for _, url := range urls {
		s.add(egress.API{Name: apiName(preset, url), URL: url, Allow: route.MustRules("GET /**")})
	}
}

// add keeps the first API of each name, unless a later one has the credential.
func (s *Setup) add(api egress.API) {
	i := slices.IndexFunc(s.APIs, func(other egress.API) bool { return other.Name == api.Name })
	if i < 0 {
		s.APIs = append(s.APIs, api)
	} else if s.APIs[i].Credential == nil {
		s.APIs[i] = api
	}
	// The proxy takes the first that fits, which must be the one with the longest path.
	slices.SortStableFunc(s.APIs, func(a, b egress.API) int { return len(b.URL) - len(a.URL) })
}

func (s *Setup) file(path string, text []byte) {
	s.Layer.Mounts = append(s.Layer.Mounts, sandbox.File(path, text))
}
