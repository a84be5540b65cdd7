package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// Relay configures porta relay.
type Relay struct {
	Site
	URL   URL      `toml:"url"`   // Where clients reach the relay. By default where it listens.
	Keep  Duration `toml:"keep"`  // How long a final task keeps its text and its events.
	Lease Duration `toml:"lease"` // How long the worker may be silent before its task needs reconciliation.
	Rate  Rate     `toml:"rate"`  // The requests of each signed-in client.
	OAuth OAuth    `toml:"oauth"` // Who signs clients in.
}

func defaultRelay() Relay {
	return Relay{
		Site: Site{Listen: "127.0.0.1:8421"},
		Keep: Duration(30 * day), Lease: Duration(45 * time.Second), Rate: Rate{240, Span(time.Minute)},
	}
}

// PublicSite returns the site with URL among its names and origins, so that no forwarded header need be believed.
func (r Relay) PublicSite() Site {
	s := r.Site
	if r.URL.Host != "" {
		s.Hosts = append(slices.Clone(s.Hosts), r.URL.Hostname())
		s.Origins = append(slices.Clone(s.Origins), r.URL)
	}
	return s
}

func (c *Config) checkRelay() error {
	r := &c.Relay
	switch {
	case r.Lease < Duration(3*time.Second):
		return c.fault(errors.New("a lease must last 3 seconds or more, and end"), `write a duration, such as "45s"`, "relay", "lease")
	case r.URL.inTheClear():
		return c.fault(errors.New("tokens would reach this address in the clear"), "use https; http is only for loopback", "relay", "url")
	case strings.Trim(r.URL.Path, "/") != "":
		return c.fault(errors.New("a relay takes a whole host, with no path"), `write it as "https://relay.example.com"; clients add /mcp`, "relay", "url")
	}
	r.URL.URL = origin(r.URL.Scheme, r.URL.Host) // It is compared as text with what clients send.
	return cmp.Or(c.checkSite(&r.Site, "relay"), c.checkOAuth(&r.OAuth, "relay"))
}

func (c *Config) grantRelay(g *grants) {
	if c.document["relay"] == nil {
		return
	}
	r := c.Relay
	r.grant(g, "relay")
	g.addIf(r.URL.Host != "", "relay", "is reached at %s", r.URL.String())
	r.OAuth.grant(g, "relay")
	g.add("relay", "holds instructions and results unencrypted: keep %s, lease %s, rate %s", r.Keep, r.Lease, r.Rate)
}
