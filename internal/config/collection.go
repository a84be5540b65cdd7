package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"porta/internal/canary"
	"porta/internal/policy"
)

// SearchTool is the name of the built-in tool that searches a profile's collections.
const SearchTool = "search"

// Collection is a set of documents with one audience and one group of owners.
type Collection struct {
	Owners   []string `toml:"owners"`   // Staff tokens or sign-ins, by name, that approve changes.
	Editors  []string `toml:"editors"`  // Those that may only propose them.
	Expires  Lifetime `toml:"expires"`  // How long a document stays in search after it was approved.
	Warn     Lifetime `toml:"warn"`     // How long before that its owners are told. By default 30 days, or a quarter of expires if that is less.
	Trusted  bool     `toml:"trusted"`  // Its passages do not taint a conversation.
	Canaries []string `toml:"canaries"` // Strings that only its audience may ever see.
}

// Lifetime is a Duration that tells "none" from a key left out.
type Lifetime struct {
	Duration
	written bool
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Lifetime) UnmarshalText(text []byte) error {
	l.written = true
	return l.Duration.UnmarshalText(text)
}

func (l *Lifetime) orElse(d Duration) {
	if !l.written {
		l.Duration = d
	}
}

func (c *Config) checkCollection(name string, collection *Collection) error {
	if err := c.checkName("collections", name); err != nil {
		return err
	}
	collection.Expires.orElse(Duration(365 * day))
	collection.Warn.orElse(min(Duration(30*day), collection.Expires.Duration/4))
	for i, text := range collection.Canaries {
		if err := canary.Check(text); err != nil {
			return c.fault(err, "invent a code that no text holds by chance", "collections", name, "canaries", i)
		}
		c.Canaries.Add(name, text)
	}
	if _, taken := c.Tools[SearchTool]; taken {
		return c.fault(errors.New("where there are collections, this name is porta's own"),
			`choose another; for a server's tool, add name = "search"`, "tools", SearchTool)
	}
	return nil
}

// Readable returns the collections that a profile may search, by name. The empty profile is the owner's, and has all.
func (c *Config) Readable(profile string) []string {
	if profile == "" {
		return slices.Sorted(maps.Keys(c.Collections))
	}
	return slices.Compact(slices.Sorted(slices.Values(c.Profiles[profile].Collections)))
}

// Search returns the built-in search tool as a profile has it. Its results taint unless all that it reads is trusted.
func (c *Config) Search(profile string) Tool {
	return Tool{
		Description: "Search the published documents. Returns the best passages, each with its title and source.",
		Args:        map[string]ArgType{"query": Text},
		Effect:      policy.Read,
		Rule:        policy.Rule{Effect: policy.Read},
		Timeout:     Duration(10 * time.Second),
		Trusted:     !slices.ContainsFunc(c.Readable(profile), func(name string) bool { return !c.Collections[name].Trusted }),
	}
}

func (c *Config) checkProfileCollections(name string, profile *Profile) error {
	for i, collection := range profile.Collections {
		if err := checkKnown(c, "collections", collection, c.Collections, "profiles", name, "collections", i); err != nil {
			return err
		}
	}
	return nil
}

func (c Collection) grant(g *grants, topic string) {
	g.add(topic, "changes are approved by %s", cmp.Or(strings.Join(c.Owners, ", "), "you alone"))
	addEach(g, topic, "%s may propose changes", c.Editors)
	g.addIf(c.Expires.Duration != 0, topic, "a document leaves search after %s", c.Expires)
	g.addIf(c.Expires.Duration == 0, topic, "documents never expire")
	g.addIf(c.Trusted, topic, "its passages do not taint")
	g.addIf(len(c.Canaries) > 0, topic, "canaries watched for: %d", len(c.Canaries))
}
