package catalog

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"porta/internal/apiwrite"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/egress"
	"porta/internal/forge"
	"porta/internal/gitrepo"
	"porta/internal/outside"
	"porta/internal/toolchain"
	"porta/internal/workspace"
)

// apiTool gathers the APIs that can ask, in the order in which a run does.
func apiTool(w workspace.Workspace, cfg *config.Config) (door.Tool, error) {
	forges, err := Forges(w, cfg)
	if err != nil {
		return nil, err
	}
	toolchains, err := toolchain.Load(w.State, cfg)
	if err != nil {
		return nil, err
	}
	network, err := Network(cfg, slices.Concat(APIs(cfg), forges.APIs, toolchains.APIs))
	return apiwrite.Tool{Network: network}, err
}

// Network returns what a workspace may reach: its [network] table and the given APIs.
func Network(cfg *config.Config, apis []egress.API) (*egress.Network, error) {
	return egress.New(egress.Config{Read: cfg.Network.Read, Open: cfg.Network.Open, APIs: apis, Upstream: http.ProxyFromEnvironment})
}

// APIs returns the [apis] tables by name. No secret is read until it is asked for.
func APIs(cfg *config.Config) []egress.API {
	var apis []egress.API
	for _, name := range slices.Sorted(maps.Keys(cfg.APIs)) {
		apis = append(apis, forge.SplitGraphQL(apiOf(cfg, name))...)
	}
	return apis
}

func apiOf(cfg *config.Config, name string) egress.API {
	table := cfg.APIs[name]
	api := egress.API{
		Name: name, Configured: true, URL: table.URL.String(), Header: table.Header, User: table.User,
		Allow: table.Allow, Ask: table.Ask, Meter: table.Meter, Hosted: table.Hosted,
	}
	secret := table.Secret
	if secret.Env != "" || secret.File != "" || secret.Command != nil {
		api.Source = fmt.Sprintf("%+v", secret)
		api.Credential = egress.Stored(func(ctx context.Context) (string, error) { return outside.Secret(ctx, cfg, secret) })
	}
	if secret.Env != "" {
		api.Env = []string{secret.Env}
	} else {
		api.Attach = true // The agent has no placeholder to send.
	}
	return api
}

// Forges returns the presets for GitHub and GitLab, as far as the configuration turns them on.
func Forges(w workspace.Workspace, cfg *config.Config) (forge.Preset, error) {
	all := forge.Preset{Env: map[string]string{}}
	owner := forge.Owner{Getenv: os.Getenv, Output: func(ctx context.Context, command []string, without ...string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		cmd := outside.Command(ctx, cfg, command[0], command[1:]...)
		for _, name := range without {
			cmd.Env = append(cmd.Env, name+"=")
		}
		output, err := cmd.Output()
		return strings.TrimSpace(string(output)), err
	}}
	for _, preset := range []struct {
		name config.Preset
		of   func(gitrepo.Pins, forge.Owner) forge.Preset
	}{{config.PresetGitHub, forge.GitHub}, {config.PresetGitLab, forge.GitLab}} {
		if !slices.Contains(cfg.Network.Presets, preset.name) {
			continue
		}
		pins, err := gitrepo.Pinned(w.Dir())
		if err != nil {
			return all, err
		}
		one := preset.of(pins, owner)
		all.APIs = append(all.APIs, one.APIs...)
		maps.Copy(all.Env, one.Env)
	}
	return all, nil
}
