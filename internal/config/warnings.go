package config

import (
	"fmt"
	"maps"
	"slices"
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
	return warnings
}
