package upkeep

import (
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/workspace"
)

// Settings returns a store's Settings: what each workspace's trusted porta.toml asks
// of the log at that moment. Where that cannot be told, nothing is deleted.
func Settings(workspaces workspace.Finder) func(root string) audit.Settings {
	type reading struct {
		source   workspace.Source
		settings audit.Settings
	}
	var latest sync.Map // By root.
	return func(root string) audit.Settings {
		last := reading{settings: audit.Settings{Window: time.Hour}}
		found, known := latest.Load(root)
		if known {
			last = found.(reading)
		}
		source, err := trustedSource(workspaces.At(root))
		if err != nil || known && source.Equal(last.source) {
			return last.settings
		}
		settings, err := config.LogSettings(source.Text)
		if err != nil {
			return last.settings
		}
		latest.Store(root, reading{source, settings})
		return settings
	}
}

// trustedSource gives the lines of no workspace, such as those about tokens, the defaults.
func trustedSource(w workspace.Workspace) (workspace.Source, error) {
	if w.Root == "" {
		return workspace.Source{}, nil
	}
	return w.TrustedSource()
}
