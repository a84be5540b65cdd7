package adopt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/setup"
	"porta/internal/upstream"
	"porta/internal/workspace"
)

// Import adds servers and their tools to a workspace's porta.toml, which need not exist. It starts each to learn its tools.
// One that fails costs the others nothing, so the file may have been written even after an error.
func Import(ctx context.Context, w workspace.Workspace, entries map[string]Entry, say func(format string, args ...any)) (written bool, err error) {
	var faults []error
	err = setup.Edit(w.Root, config.FileName, func(text []byte) ([]byte, error) {
		if _, err := w.Parse(workspace.Source{Text: text, Exists: true}); err != nil {
			return nil, err
		}
		before := len(text)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if text, err = importServer(ctx, w, text, name, entries[name], say); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", name, upstream.WithStderr(err)))
			}
		}
		if len(text) == before {
			return nil, errors.New("no server was imported")
		}
		return text, nil
	})
	return err == nil, errors.Join(append(faults, err)...)
}

// importServer returns text with as much of a server as it could add.
func importServer(ctx context.Context, w workspace.Workspace, text []byte, name string, entry Entry, say func(string, ...any)) ([]byte, error) {
	with := func(tables string) (longer []byte, cfg *config.Config, err error) {
		longer = setup.Append(text, tables)
		if cfg, err = w.Parse(workspace.Source{Text: longer, Exists: true}); err != nil {
			return text, nil, err
		}
		return longer, cfg, nil
	}
	_, cfg, err := with("")
	if err != nil {
		return text, err
	}
	server, err := Convert(name, entry, cfg)
	if err != nil {
		return text, err
	}
	if text, cfg, err = with(server.Table); err != nil {
		return text, err
	}
	for _, variable := range slices.Sorted(maps.Keys(server.Secrets)) {
		say("%s needs %s in porta's environment: its value was not copied", server.Name, render.Line(variable))
		if err := os.Setenv(variable, server.Secrets[variable]); err != nil {
			return text, err
		}
	}
	servers := catalog.Servers(nil, w, cfg)
	defer servers.Close()
	tools, err := servers.Server(server.Name).Survey(ctx)
	if err != nil {
		return text, hint.With(err, "it was imported with no tools; mend it, remove its table, and import again")
	}
	say("%s has %d tools, each listed as irreversible", server.Name, len(tools))
	text, _, err = with(strings.TrimPrefix(Tools(server.Name, tools, cfg), "\n"))
	return text, err
}
