package upkeep

import (
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/state"
	"porta/internal/workspace"
)

// Settings returns a store's Settings: what each workspace's trusted porta.toml asks
// of the log at that moment. Where that cannot be told, nothing is deleted. So it is if
// the database is shared and the workspace has no porta.toml here: it may be another machine's.
func Settings(dir state.Dir, shared bool) func(root string) audit.Settings {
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
		source, err := trustedSource(dir, root)
		if err != nil || shared && !source.Exists || known && source.Equal(last.source) {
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
func trustedSource(dir state.Dir, root string) (workspace.Source, error) {
	if root == "" {
		return workspace.Source{}, nil
	}
	return workspace.Workspace{Root: root, State: dir}.TrustedSource()
}
