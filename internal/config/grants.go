package config

import (
	"fmt"
	"iter"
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

func (g *grants) addIf(holds bool, topic, format string, args ...any) {
	if holds {
		g.add(topic, format, args...)
	}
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
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		c.MCP[name].grant(&g, "mcp "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		c.Profiles[name].grant(&g, "profile "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Collections)) {
		c.Collections[name].grant(&g, "collection "+name)
	}
	c.grantServe(&g)
	c.SignIn.grant(&g)
	c.grantRelay(&g)
	c.Output.grant(&g)
	c.grantLog(&g)
	c.Worker.grant(&g)
	l := c.Ceilings
	g.add("ceilings", "time %s, memory %s, processes %s, disk %s", l.Time, l.Memory, l.Processes, l.Disk)
	g.add("ceilings", "tokens %s a run, %s a day", l.Tokens, l.TokensPerDay)
	g.addIf(l.StoredPerDay != defaultStoredPerDay, "ceilings", "stored per day %s", l.StoredPerDay)
	if l.Strict {
		g.add("ceilings", "memory and processes must be enforced by the kernel")
	}
	return g
}

// CompareGrants yields the grants after a change, each marked with + if it is new and else with a space, and then with - those that have gone.
func CompareGrants(before, after []Grant) iter.Seq2[rune, Grant] {
	return func(yield func(rune, Grant) bool) {
		marks := map[Grant]rune{}
		for _, g := range before {
			marks[g] = '-'
		}
		for _, g := range after {
			mark := '+'
			if marks[g] != 0 {
				mark, marks[g] = ' ', ' '
			}
			if !yield(mark, g) {
				return
			}
		}
		for _, g := range before {
			if marks[g] == '-' && !yield('-', g) {
				return
			}
		}
	}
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

func (s Secret) describe() string {
	switch {
	case s.File != "":
		return "the content of " + withTargets([]string{s.File})[0]
	case s.Command != nil:
		return "the output of " + render.Command(s.Command) + ", run outside the walls"
	case s.Env != "":
		return "your " + s.Env
	}
	return "no credential"
}

func (api API) grant(g *grants, topic string) {
	g.add(topic, "%s gets %s", api.URL.String(), api.Secret.describe())
	g.addIf(api.Header != "", topic, "in the header %s", api.Header)
	g.addIf(api.User != "", topic, "as the user %s", api.User)
	addEach(g, topic, "%s, without asking", api.Allow)
	addEach(g, topic, "%s, after asking", api.Ask)
	addEach(g, topic, "the provider may run %s", api.Hosted)
	if api.Meter != "" {
		g.add(topic, "tokens are metered as %s", api.Meter)
	}
}

func (t Tool) grant(g *grants, topic string) {
	asking := "after asking the " + string(t.Approver)
	if t.Effect == policy.Read || t.Observe {
		asking = "WITHOUT asking"
	}
	switch {
	case t.MCP != "":
		g.add(topic, "calls %s on the server %s, %s (%s)", t.Name, t.MCP, asking, t.Effect)
	case t.HTTP.API != "":
		g.add(topic, "sends %s %s to the API %s, %s (%s)", t.HTTP.Method, t.HTTP.Path, t.HTTP.API, asking, t.Effect)
	default:
		g.add(topic, "runs %s outside the walls, %s (%s)", render.Command(t.Command), asking, t.Effect)
	}
	g.addIf(t.Observe, topic, "is only observed: no rule stops it")
	g.addIf(t.Stdin != "", topic, "with the input %q", t.Stdin)
	g.addIf(len(t.Args) > 0, topic, "takes %s", strings.Join(t.argumentForms(), " "))
	addEach(g, topic, "gets your %s", t.Env)
	for _, name := range slices.Sorted(maps.Keys(t.Set)) {
		g.add(topic, "gets %s = %s", name, t.Set[name])
	}
	for _, name := range slices.Sorted(maps.Keys(t.Facts)) {
		fact := t.Facts[name]
		var args []string
		for _, arg := range slices.Sorted(maps.Keys(fact.Args)) {
			args = append(args, arg+" = "+fact.Args[arg])
		}
		g.add(topic, "looks up %s with %s(%s)", name, fact.Tool, strings.Join(args, ", "))
	}
	addEach(g, topic, "only if %s", t.Require)
	addEach(g, topic, "within %s", t.Rule.Meters)
	for _, entry := range t.AskWhen {
		g.add(topic, "asks the %s if %s", entry.Approver, entry.If)
	}
	g.addIf(t.AllowWhen != "", topic, "WITHOUT asking if %s", t.AllowWhen)
	g.addIf(t.Effect == policy.Write, topic, "WITHOUT asking in a conversation that is not tainted")
	g.addIf(t.Trusted, topic, "its results do not taint")
	g.addIf(t.Confirm != "", topic, "is put as %q", t.Confirm)
	for _, language := range slices.Sorted(maps.Keys(t.ConfirmIn)) {
		g.add(topic, "is put in %s as %q", language, t.ConfirmIn[language])
	}
}
