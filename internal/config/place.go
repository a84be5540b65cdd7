package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/paths"
)

// Place is what a configuration's paths are relative to. All three are absolute.
type Place struct {
	// Root is the workspace.
	Root string
	// Base is the folder in which the file was trusted. It differs from Root in a
	// linked worktree, where a path that leaves the workspace still means what the owner was shown.
	Base string
	// Home is the owner's home, for "~".
	Home string
}

func (p Place) resolve(path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(p.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case filepath.IsLocal(path):
		return filepath.Join(p.Root, path)
	default:
		return filepath.Join(p.Base, path)
	}
}

// AgentCanWrite reports whether a run could change what the absolute path leads
// to: because it ends in a writable folder, or because a symlink takes it through one.
func (c *Config) AgentCanWrite(path string) bool {
	for _, dir := range c.Writable() {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if paths.Through(dir, path) {
			return true
		}
	}
	return false
}

func (c *Config) checkSandbox() error {
	s := &c.Sandbox
	for _, list := range []struct {
		key   string
		names []string
	}{{"write", s.Write}, {"read", s.Read}, {"hide", s.Hide}, {"show", s.Show}} {
		for i, path := range list.names {
			if path == "" || strings.ContainsRune(path, 0) {
				return c.fault(fmt.Errorf("%q is not a path", path), "name a file or folder, or remove the entry", "sandbox", list.key, i)
			}
			list.names[i] = c.Place.resolve(path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Set)) {
		if err := c.checkVariable(name, "sandbox", "set", name); err != nil {
			return err
		}
	}
	for i, name := range s.Env {
		if err := c.checkVariable(name, "sandbox", "env", i); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkVariable(name string, key ...keyPart) error {
	if isIdentifier(name) {
		return nil
	}
	return c.fault(fmt.Errorf("%q is not the name of a variable", name),
		"give each name whole, in letters, digits and underscores", key...)
}

func isIdentifier(s string) bool {
	return isName(s) && !strings.Contains(s, "-") && (s[0] < '0' || s[0] > '9')
}

// isName holds for what may name a tool or an API.
func isName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= 64 && s[0] != '-' && strings.Trim(s, allowed) == ""
}
