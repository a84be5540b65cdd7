package config

// Profile is a kind of conversation. Whatever it does not list is denied.
type Profile struct {
	APIs        []string `toml:"apis"` // Reached through the model proxy, on their allow routes.
	Tools       []string `toml:"tools"`
	Collections []string `toml:"collections"`
}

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
		if tool == SearchTool {
			continue
		}
		if err := checkKnown(c, "tools", tool, c.Tools, "profiles", name, "tools", i); err != nil {
			return err
		}
	}
	return nil
}

func (p Profile) grant(g *grants, topic string) {
	addEach(g, topic, "may use the API %s, on its allow routes and WITHOUT asking", p.APIs)
	addEach(g, topic, "may call %s", p.Tools)
	addEach(g, topic, "may read the collection %s", p.Collections)
}
