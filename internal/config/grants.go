package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/policy"
	"porta/internal/render"
)

// Grant is one thing that a configuration lets a run do, in words for its owner.
type Grant struct{ Topic, Detail string }

type grants []Grant

func (g *grants) add(topic, format string, args ...any) {
	*g = append(*g, Grant{topic, fmt.Sprintf(format, args...)})
}

func addEach[T any](g *grants, topic, format string, values []T) {
	for _, value := range values {
		g.add(topic, format, value)
	}
}

// Grants lists everything in the configuration that bears on what a run can do.
func (c *Config) Grants() []Grant {
	var g grants
	addEach(&g, "write", "%s", withTargets(c.Sandbox.Write))
	addEach(&g, "read", "%s", withTargets(c.Sandbox.Read))
	addEach(&g, "secret file", "%s is left in sight", c.Sandbox.Show)
	addEach(&g, "hidden", "%s", c.Sandbox.Hide)
	addEach(&g, "variable", "%s, with your real value", c.Sandbox.Env)
	for _, name := range slices.Sorted(maps.Keys(c.Sandbox.Set)) {
		g.add("variable", "%s = %q", name, c.Sandbox.Set[name])
	}
	addEach(&g, "agent", "%s may use your key or login", c.Sandbox.Agents)
	addEach(&g, "network", "%s, for reading", c.Network.Read)
	addEach(&g, "network", "%s, for any bytes: porta cannot see inside", c.Network.Open)
	addEach(&g, "preset", "%s, with your credentials for it", c.Network.Presets)
	if c.Git.Sign {
		g.add("git", "commits are signed with your key")
	}
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		c.APIs[name].grant(&g, "api "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		c.Tools[name].grant(&g, "tool "+name)
	}
	l := c.Ceilings
	g.add("ceilings", "time %s, memory %s, processes %s, disk %s", l.Time, l.Memory, l.Processes, l.Disk)
	g.add("ceilings", "tokens %s a run, %s a day", l.Tokens, l.TokensPerDay)
	if l.Strict {
		g.add("ceilings", "memory and processes must be enforced by the kernel")
	}
	return g
}

// withTargets says where each path really leads, since a repository can bring symlinks with it.
func withTargets(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			paths[i] = path + ", which leads to " + target
		}
	}
	return paths
}

func (api API) grant(g *grants, topic string) {
	credential := "no credential"
	switch s := api.Secret; {
	case s.File != "":
		credential = "the content of " + withTargets([]string{s.File})[0]
	case s.Command != nil:
		credential = "the output of " + render.Command(s.Command) + ", run outside the walls"
	case s.Env != "":
		credential = "your " + s.Env
	}
	g.add(topic, "%s gets %s", api.URL.String(), credential)
	addEach(g, topic, "%s, without asking", api.Allow)
	addEach(g, topic, "%s, after asking", api.Ask)
	addEach(g, topic, "the provider may run %s", api.Hosted)
	if api.Meter != "" {
		g.add(topic, "tokens are metered as %s", api.Meter)
	}
}

func (t Tool) grant(g *grants, topic string) {
	asking := "after asking"
	if t.Effect == policy.Read {
		asking = "WITHOUT asking"
	}
	g.add(topic, "runs %s outside the walls, %s (%s)", render.Command(t.Command), asking, t.Effect)
	if t.Stdin != "" {
		g.add(topic, "with the input %q", t.Stdin)
	}
	var args []string
	for _, name := range slices.Sorted(maps.Keys(t.Args)) {
		args = append(args, fmt.Sprintf("%s (%s)", name, t.Args[name]))
	}
	if args != nil {
		g.add(topic, "takes %s", strings.Join(args, ", "))
	}
	addEach(g, topic, "gets your %s", t.Env)
	addEach(g, topic, "only if %s", t.Require)
	if t.Confirm != "" {
		g.add(topic, "is put to you as %q", t.Confirm)
	}
}
