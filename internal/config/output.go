package config

import "porta/internal/route"

// Output says what an assistant's reply may hold.
type Output struct {
	Links []route.Host `toml:"links"` // The hosts that a reply's links and images may name.
}

func (o Output) grant(g *grants) {
	addEach(g, "replies", "may link to %s, and show its images", o.Links)
}
