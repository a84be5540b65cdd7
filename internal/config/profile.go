package config

import (
	"slices"

	"porta/internal/policy"
)

// Profile is a kind of conversation. Whatever it does not list is denied.
type Profile struct {
	APIs        []string `toml:"apis"`        // The APIs that it reaches through the model proxy, on their allow routes.
	Tools       []string `toml:"tools"`       // The tools that it sees and may call.
	Collections []string `toml:"collections"` // The collections that it searches.

	Resources   []string `toml:"resources"`   // The MCP servers whose resources pass.
	Prompts     []string `toml:"prompts"`     // The MCP servers whose prompts pass.
	Completion  []string `toml:"completion"`  // The MCP servers whose completions pass.
	Elicitation []string `toml:"elicitation"` // The MCP servers that may put questions to the client.
	Sampling    []string `toml:"sampling"`    // The MCP servers that may use the client's model.
	Roots       []string `toml:"roots"`       // The MCP servers that may list the client's roots.
	Screen      bool     `toml:"screen"`      // The MCP client is the person's own screen, and may be asked to confirm.

	// Asks says that a call of one of its tools can wait for a person.
	Asks bool `toml:"-"`
}

// CheckProfile fails unless there is a profile of that name.
func (c *Config) CheckProfile(name string) error { return known("profiles", name, c.Profiles) }

func (c *Config) checkProfile(name string, profile *Profile) error {
	if err := c.checkName("profiles", name); err != nil {
		return err
	}
	for i, api := range profile.APIs {
		if err := checkKnown(c, "apis", api, c.APIs, "profiles", name, "apis", i); err != nil {
			return err
		}
	}
	if err := c.checkProfileCollections(name, profile); err != nil {
		return err
	}
	for i, tool := range profile.Tools {
		if _, configured := c.Tools[tool]; tool == SearchTool && !configured {
			continue
		}
		if err := checkKnown(c, "tools", tool, c.Tools, "profiles", name, "tools", i); err != nil {
			return err
		}
		def := c.Tools[tool]
		profile.Asks = profile.Asks || !def.Observe && (def.Effect != policy.Read || len(def.AskWhen) > 0)
	}
	for _, f := range profile.features() {
		for i, server := range f.servers {
			if err := checkKnown(c, "mcp", server, c.MCP, "profiles", name, f.key, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// feature is something other than tools that a profile takes from MCP servers.
type feature struct {
	key, grant string
	servers    []string
}

func (p Profile) features() []feature {
	return []feature{
		{"resources", "may read every resource of %s", p.Resources},
		{"prompts", "may get every prompt of %s", p.Prompts},
		{"completion", "may have %s complete arguments", p.Completion},
		{"elicitation", "lets %s put questions to the person", p.Elicitation},
		{"sampling", "lets %s use the client's model", p.Sampling},
		{"roots", "lets %s ask for the client's folders", p.Roots},
	}
}

// MayAsk returns the capabilities of a client that the profile lets a server use.
func (p Profile) MayAsk(server string) (capabilities []string) {
	for _, f := range []feature{{key: "elicitation", servers: p.Elicitation}, {key: "sampling", servers: p.Sampling}, {key: "roots", servers: p.Roots}} {
		if slices.Contains(f.servers, server) {
			capabilities = append(capabilities, f.key)
		}
	}
	return capabilities
}

func (p Profile) grant(g *grants, topic string) {
	addEach(g, topic, "may use the API %s, on its allow routes and WITHOUT asking", p.APIs)
	addEach(g, topic, "may call %s", p.Tools)
	addEach(g, topic, "may read the collection %s", p.Collections)
	for _, f := range p.features() {
		addEach(g, topic, f.grant, f.servers)
	}
	g.addIf(p.Screen, topic, "takes its MCP client's word that the person has confirmed a call")
}
