package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Warnings names what is valid and yet probably not what its owner wants for good.
func (c *Config) Warnings() []string {
	used := map[string]bool{}
	for _, profile := range c.Profiles {
		for _, name := range profile.Tools {
			used[name] = true
			for _, fact := range c.Tools[name].Facts {
				used[fact.Tool] = true
			}
		}
	}
	warnings := []string{}
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		if len(c.Profiles) > 0 && !used[name] {
			warnings = append(warnings, fmt.Sprintf("no profile reaches the tool %s", name))
		}
		if c.Tools[name].Observe {
			warnings = append(warnings, fmt.Sprintf("the tool %s is only observed: its rules stop nothing", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		standing := slices.DeleteFunc(slices.Clone(c.Profiles[name].Tools), func(tool string) bool { return c.Tools[tool].AllowWhen == "" })
		if sources := c.untrustedIn(name); len(standing) > 0 && len(sources) > 0 {
			warnings = append(warnings, fmt.Sprintf("in the profile %s, untrusted text (from %s) can reach the standing rule of %s",
				name, strings.Join(sources, ", "), strings.Join(standing, ", ")))
		}
	}
	return warnings
}

// untrustedIn names whatever can taint a conversation of a profile, besides its own turns.
func (c *Config) untrustedIn(name string) (sources []string) {
	profile := c.Profiles[name]
	for _, tool := range profile.Tools {
		def, configured := c.Tools[tool]
		if !configured {
			def = c.Search(name)
		}
		if !def.Trusted {
			sources = append(sources, tool)
		}
	}
	for _, api := range profile.APIs {
		if c.APIs[api].Taints() {
			sources = append(sources, "the API "+api)
		}
	}
	for _, f := range profile.features() {
		for _, server := range f.servers {
			sources = append(sources, "the "+f.key+" of "+server)
		}
	}
	return sources
}
