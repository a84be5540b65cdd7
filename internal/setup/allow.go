// Package setup writes the files in which an owner sets a workspace up: a first
// porta.toml, small edits to it, and porta's section of AGENTS.md.
package setup

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/route"
	"porta/internal/workspace"
)

// ParseHost reads a host, or takes it from a URL.
func ParseHost(text string) (route.Host, error) {
	if u, err := url.Parse(text); err == nil && strings.Contains(text, "://") {
		addr, err := route.AddrOf(u)
		return addr.Host(), err
	}
	return route.ParseHost(text)
}

// Allowed is what Allow did.
type Allowed struct {
	Workspace workspace.Workspace // whose file it was
	Source    workspace.Source    // the file afterwards
	Added     bool                // false if the host was there already
	// WasTrusted reports that the host is all that Source grants beyond what the owner has trusted.
	WasTrusted bool
}

// Allow adds host to [network] read in the porta.toml that governs w, making the file if there is none.
func Allow(w workspace.Workspace, host route.Host) (Allowed, error) {
	source, err := w.OnDisk()
	if err != nil {
		return Allowed{}, err
	}
	trusted, err := w.Config()
	switch {
	case err != nil && (!source.Exists || !errors.Is(err, workspace.ErrUntrusted)):
		return Allowed{}, err // A new file would take the place of rules that are gone.
	case err == nil && !source.Exists && trusted.Place.Base != w.Root:
		w.Root = trusted.Place.Base // A linked worktree goes by its main one's file.
		return Allow(w, host)
	}
	before, err := w.Parse(source)
	if err != nil {
		return Allowed{}, err
	}
	// The text is compared again, since a run may have changed the file between the two readings.
	trustedSource, err := w.TrustedSource()
	if err != nil {
		return Allowed{}, err
	}
	allowed := Allowed{
		Workspace: w, Source: source, Added: !slices.Contains(before.Network.Read, host),
		WasTrusted: trusted != nil && source.Equal(trustedSource) && slices.Equal(before.Grants(), trusted.Grants()),
	}
	if !allowed.Added {
		return allowed, nil
	}
	text, err := withHost(source.Text, host)
	if err != nil {
		return Allowed{}, err
	}
	allowed.Source = workspace.Source{Text: text, Exists: true}
	if _, err := w.Parse(allowed.Source); err != nil {
		return Allowed{}, err
	}
	return allowed, Edit(w.Root, config.FileName, func([]byte) ([]byte, error) { return text, nil })
}
