package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"porta/internal/adopt"
	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/setup"
	"porta/internal/workspace"
)

// adoptServers adds a client's MCP servers to porta.toml, which need not exist.
func (a *app) adoptServers(ctx context.Context, w workspace.Workspace, path string) error {
	const maxFile = 64 << 20 // Claude Code keeps its history in the same file.
	written, err := a.readAtMost(path, maxFile)
	if err != nil {
		return usageError(err)
	}
	entries, err := adopt.Read(path, written, w.Root)
	if err != nil {
		return usageError(err)
	}
	var faults []error
	err = setup.Edit(w.Root, config.FileName, func(text []byte) ([]byte, error) {
		if _, err := w.Parse(workspace.Source{Text: text, Exists: true}); err != nil {
			return nil, err
		}
		before := len(text)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if text, err = a.adoptServer(ctx, w, text, name, entries[name]); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", name, withStderr(err)))
			}
		}
		if len(text) == before {
			return nil, errors.New("no server was imported")
		}
		return text, nil
	})
	if err == nil {
		a.say("wrote %s", w.File())
		a.hint("give each tool its effect, run `porta trust`, and put `porta mcp` in the client's configuration in place of these servers")
	}
	return errors.Join(append(faults, err)...)
}

// adoptServer returns text with as much of a server as it could add.
func (a *app) adoptServer(ctx context.Context, w workspace.Workspace, text []byte, name string, entry adopt.Entry) ([]byte, error) {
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
	server, err := adopt.Convert(name, entry, cfg)
	if err != nil {
		return text, err
	}
	if text, cfg, err = with(server.Table); err != nil {
		return text, err
	}
	for _, variable := range slices.Sorted(maps.Keys(server.Secrets)) {
		a.say("%s needs %s in porta's environment: its value was not copied", server.Name, render.Line(variable))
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
	a.say("%s has %d tools, each listed as irreversible", server.Name, len(tools))
	text, _, err = with(strings.TrimPrefix(adopt.Tools(server.Name, tools, cfg), "\n"))
	return text, err
}
