package config

import (
	"cmp"
	"errors"
	"slices"
)

// OAuth says who signs MCP clients in. Its zero value is porta's own authorization server.
type OAuth struct {
	Issuer   URL      `toml:"issuer"`   // An OpenID Connect provider whose access tokens count in place of porta's own.
	Subjects []string `toml:"subjects"` // The only people of that issuer's who are let in, by their sub claim.
	Audience string   `toml:"audience"` // What that issuer calls this server. By default the address of its /mcp.
}

// Outside reports whether another issuer takes the place of porta's own.
func (o OAuth) Outside() bool { return o.Issuer.Host != "" }

func (c *Config) checkOAuth(o *OAuth, table string) error {
	switch {
	case !o.Outside() && (o.Subjects != nil || o.Audience != ""):
		return c.fault(errors.New("subjects and audience are for an outside issuer"), `add issuer = "https://id.example.com", or remove them`, table, "oauth")
	case !o.Outside():
		return nil
	case o.Issuer.inTheClear():
		return c.fault(errors.New("the issuer's keys would cross the network in the clear"), "use https", table, "oauth", "issuer")
	case len(o.Subjects) == 0 || slices.Contains(o.Subjects, ""):
		return c.fault(errors.New("nobody is named, and an issuer signs in many people"), `add subjects = ["…"], with the sub claim of each one's token`, table, "oauth", "subjects")
	}
	return nil
}

func (o OAuth) grant(g *grants, topic string) {
	if !o.Outside() {
		g.add(topic, "lets in the MCP clients that you give a code from `porta consent`")
		return
	}
	g.add(topic, "believes the access tokens of %s", o.Issuer.String())
	g.addIf(o.Audience != "", topic, "that are meant for %s", o.Audience)
	addEach(g, topic, "and lets in the subject %s", o.Subjects)
}

// ServeOAuth is OAuth for the gateway, where it is off unless Profile is set.
type ServeOAuth struct {
	OAuth
	Profile string `toml:"profile"` // The profile of every client that signs in.
}

func (c *Config) checkServeOAuth() error {
	o := &c.Serve.OAuth
	switch {
	case c.written("serve", "oauth") == nil:
		return nil
	case o.Profile == "":
		return c.fault(errors.New("profile is missing"), `name the tools that a signed-in client gets, as profile = "staff"`, "serve", "oauth")
	}
	return cmp.Or(checkKnown(c, "profiles", o.Profile, c.Profiles, "serve", "oauth", "profile"), c.checkOAuth(&o.OAuth, "serve"))
}

func (o ServeOAuth) grant(g *grants) {
	if o.Profile != "" {
		o.OAuth.grant(g, "serve")
		g.add("serve", "gives the MCP clients that sign in the profile %s", o.Profile)
	}
}
