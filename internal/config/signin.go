package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"porta/internal/route"
)

// SignIn names the OpenID provider through which staff reach the pages, and what its groups may do there.
type SignIn struct {
	Issuer   URL      `toml:"issuer"`    // The OpenID Connect provider.
	ClientID string   `toml:"client_id"` // What porta is registered as there.
	Secret   Secret   `toml:"secret"`    // The client's secret.
	Scopes   []string `toml:"scopes"`    // What is asked for besides openid. By default email, profile, and groups if the provider offers it.

	NameClaim   string `toml:"name_claim"`   // The claim that names a person.
	GroupsClaim string `toml:"groups_claim"` // The claim that lists their groups.

	Staff  []string `toml:"staff"`  // Groups that answer the requests put to staff.
	Owners []string `toml:"owners"` // Groups that also answer the owner's, if made in a conversation.
	Desk   []string `toml:"desk"`   // Groups that see the desk and the log.
}

// Offered reports whether staff can sign in.
func (s SignIn) Offered() bool { return s.Issuer.Host != "" }

func (c *Config) checkSignIn() error {
	s := &c.SignIn
	switch {
	case c.document["signin"] == nil:
		return nil
	case !s.Offered():
		return c.fault(errors.New("issuer is missing"), `add issuer = "https://id.example.com"`, "signin")
	case s.Issuer.inTheClear():
		return c.fault(errors.New("the issuer's keys would cross the network in the clear"), "use https", "signin", "issuer")
	case s.ClientID == "":
		return c.fault(errors.New("client_id is missing"), "register porta with the issuer, and add the id that it gives", "signin")
	case len(s.Staff)+len(s.Owners)+len(s.Desk)+len(c.Collections) == 0:
		return c.fault(errors.New("no group has a role, so nobody could sign in"), `add staff = ["support"]`, "signin")
	}
	s.NameClaim, s.GroupsClaim = cmp.Or(s.NameClaim, "email"), cmp.Or(s.GroupsClaim, "groups")
	return c.checkSecret(&s.Secret, []keyPart{"signin", "secret"})
}

func (s SignIn) grant(g *grants) {
	if !s.Offered() {
		return
	}
	g.add("signin", "%s says who staff are, to the client %s: their name is the claim %s, and their groups the claim %s",
		s.Issuer.String(), s.ClientID, s.NameClaim, s.GroupsClaim)
	g.addIf(s.Secret.Named(), "signin", "%s gets %s", s.Issuer.String(), s.Secret.describe())
	addEach(g, "signin", "the group %s may answer the requests put to staff", s.Staff)
	addEach(g, "signin", "the group %s may answer the requests put to staff, and the owner's", s.Owners)
	addEach(g, "signin", "the group %s may see the desk and the log", s.Desk)
}

// Pages returns the origin at which people open the pages of a server that listens at an address.
func (s Serve) Pages(listen string) url.URL {
	if s.URL.Host != "" {
		return origin(s.URL.Scheme, s.URL.Host)
	}
	_, port, _ := net.SplitHostPort(listen) // It has been checked.
	if s.TLS.Cert != "" {
		return origin("https", "localhost:"+port)
	}
	return origin("http", "localhost:"+port)
}

func (c *Config) checkPages() error {
	s := &c.Serve
	name := s.URL.Hostname()
	_, notAnAddress := netip.ParseAddr(name)
	switch {
	case name == "":
		return nil
	case strings.Trim(s.URL.Path, "/") != "":
		return c.fault(errors.New("the pages cannot be served below a path"), `write it as "https://porta.example.com"`, "serve", "url")
	case notAnAddress == nil:
		return c.fault(errors.New("a passkey belongs to a name, and cannot belong to an address"), `use "localhost", or a name with https`, "serve", "url")
	case s.URL.Scheme != "https" && name != "localhost":
		return c.fault(errors.New("browsers offer passkeys only over https, or at localhost"), "use https", "serve", "url")
	}
	if _, err := route.AddrOf(&s.URL.URL); err != nil {
		return c.fault(err, `write it as "https://porta.example.com"`, "serve", "url")
	}
	if name != "localhost" && !slices.Contains(s.Hosts, name) {
		s.Hosts = append(s.Hosts, name)
	}
	s.Origins = append(s.Origins, URL{s.Pages(s.Listen)}) // A tunnel need not say under which name or scheme it was reached.
	return nil
}

// checkOffLimits refuses a way from a run to this workspace's own server. Any other server is known only while it runs.
func (c *Config) checkOffLimits() error {
	own := c.Serve.addresses()
	check := func(host route.Host, key ...keyPart) error {
		if strings.HasPrefix(host.String(), "*") || !slices.ContainsFunc(own, host.Match) { // A wildcard is refused only that one name, as it is dialled.
			return nil
		}
		return c.fault(fmt.Errorf("%s is where porta serve takes approvals, and no run may reach that", host),
			"remove it; if another service has that port, give porta its own with listen under [serve]", key...)
	}
	for i, host := range c.Network.Read {
		if err := check(host, "network", "read", i); err != nil {
			return err
		}
	}
	for i, host := range c.Network.Open {
		if err := check(host, "network", "open", i); err != nil {
			return err
		}
	}
	return checkEach(c.APIs, func(name string, api *API) error {
		addr, _ := route.AddrOf(&api.URL.URL) // One that is no address is refused as a run starts.
		return check(addr.Host(), "apis", name, "url")
	})
}

// addresses returns the usual ways to spell where the server is.
func (s Serve) addresses() (all []route.Addr) {
	pages := s.Pages(s.Listen)
	if addr, err := route.AddrOf(&pages); err == nil {
		all = append(all, addr)
	}
	if listen, err := route.ParseAddr(s.Listen, 0); err == nil { // Which it is not with port 0, or with no host.
		all = append(all, listen, route.Addr{Name: "localhost", Port: listen.Port}, route.Addr{Name: "::1", Port: listen.Port})
	}
	return all
}
