package config

import "porta/internal/route"

// Output says what an assistant's reply may hold.
type Output struct {
	// Links lists the hosts that a reply's links and images may name.
	Links []route.Host `toml:"links"`
}

func (o Output) grant(g *grants) {
	addEach(g, "replies", "may link to %s, and show its images", o.Links)
}
