package config

// Profile is a kind of conversation. Whatever it does not list is denied.
type Profile struct {
	Tools []string `toml:"tools"`
}

func (c *Config) checkProfile(name string, profile *Profile) error {
	if err := c.checkName("profiles", name); err != nil {
		return err
	}
	for i, tool := range profile.Tools {
		if err := checkKnown(c, "tools", tool, c.Tools, "profiles", name, "tools", i); err != nil {
			return err
		}
	}
	return nil
}

func (p Profile) grant(g *grants, topic string) {
	addEach(g, topic, "may call %s", p.Tools)
}
