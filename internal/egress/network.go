package egress

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"porta/internal/route"
	"porta/internal/secrets"
)

// Config is everything that a workspace may reach.
type Config struct {
	Read []route.Host // GET, HEAD and git fetch, with no credential
	Open []route.Host // any bytes
	APIs []API
	// Upstream returns the owner's own proxy for a request, or nil, as
	// http.ProxyFromEnvironment does. If it is nil there is none.
	Upstream func(*http.Request) (*url.URL, error)
}

// A Network is a Config, checked and ready. Making one touches nothing.
type Network struct {
	read, open []route.Host
	services   []*service
	upstream   func(*http.Request) (*url.URL, error)
	variables  map[string]string // the placeholder that each holds
	secrets    secrets.Known
}

// An origin is a destination and whether it is spoken to through TLS.
type origin struct {
	route.Addr
	secure bool
}

func originOf(u *url.URL) (origin, error) {
	addr, err := route.AddrOf(u)
	return origin{addr, u.Scheme == "https"}, err
}

func (o origin) url() *url.URL {
	if o.secure {
		return &url.URL{Scheme: "https", Host: strings.TrimSuffix(o.String(), ":443")}
	}
	return &url.URL{Scheme: "http", Host: strings.TrimSuffix(o.String(), ":80")}
}

// A service is an API whose URL has been read.
type service struct {
	API
	origin       origin
	base         route.Path
	placeholders []string
}

// New checks a Config.
func New(c Config) (*Network, error) {
	n := &Network{read: c.Read, open: c.Open, upstream: c.Upstream, variables: map[string]string{}}
	if n.upstream == nil {
		n.upstream = http.ProxyURL(nil)
	}
	for _, api := range c.APIs {
		s, err := newService(api)
		if err != nil {
			return nil, fmt.Errorf("the API %s: %w", api.Name, err)
		}
		n.givePlaceholders(s)
		n.services = append(n.services, s)
		if known, ok := api.Credential.(*stored); ok {
			n.secrets.Learn(known.loaded())
		}
	}
	return n, nil
}

// givePlaceholders has s accept its own placeholder and whatever its variables
// hold, which is the placeholder of the first API to name each.
func (n *Network) givePlaceholders(s *service) {
	if s.Credential == nil {
		return
	}
	s.placeholders = []string{s.Credential.Placeholder()}
	for _, name := range s.Env {
		n.variables[name] = cmp.Or(n.variables[name], s.placeholders[0])
		s.placeholders = append(s.placeholders, n.variables[name])
	}
}

func newService(api API) (*service, error) {
	u, err := url.Parse(api.URL)
	if err != nil {
		return nil, err
	}
	s := &service{API: api}
	if s.origin, err = originOf(u); err != nil {
		return nil, err
	}
	s.base, err = route.ParsePath(u.EscapedPath())
	return s, err
}

// governs reports whether the API does more than keep some refusals quiet.
func (s *service) governs() bool { return s.Configured || len(s.Allow)+len(s.Ask) > 0 }

// A verdict is what an API's rules say of a request.
type verdict int

const (
	unlisted verdict = iota
	allowed
	asked
)

// judge applies the API's rules, and for asked returns the one that applies.
func (s *service) judge(method string, path route.Path) (verdict, route.Rule) {
	if rule, ok := s.find(s.Ask, route.Rule.Match, method, path); ok {
		return asked, rule
	}
	if _, ok := s.find(s.Allow, route.Rule.Match, method, path); !ok || method == http.MethodDelete {
		return unlisted, route.Rule{}
	}
	if rule, ok := s.find(s.Ask, route.Rule.MayMatch, method, path); ok {
		return asked, rule
	}
	return allowed, route.Rule{}
}

func (s *service) find(rules []route.Rule, match func(route.Rule, string, route.Path) bool, method string, path route.Path) (route.Rule, bool) {
	for _, rule := range rules {
		if rule = rule.Under(s.base); match(rule, method, path) {
			return rule, true
		}
	}
	return route.Rule{}, false
}

// servicesAt returns the APIs at a destination, whatever their scheme.
func (n *Network) servicesAt(addr route.Addr) []*service {
	var found []*service
	for _, s := range n.services {
		if s.origin.Is(addr) {
			found = append(found, s)
		}
	}
	return found
}

func matches(hosts []route.Host, addr route.Addr) bool {
	return slices.ContainsFunc(hosts, func(h route.Host) bool { return h.Match(addr) })
}

// isOpen reports whether any bytes may pass to addr. An API's host is never
// open, or its rules and its meter could be walked around.
func (n *Network) isOpen(addr route.Addr) bool {
	return matches(n.open, addr) && !slices.ContainsFunc(n.servicesAt(addr), (*service).governs)
}

func (n *Network) isReadable(addr route.Addr) bool {
	return matches(n.read, addr) || matches(n.open, addr)
}

func (n *Network) isListed(addr route.Addr) bool {
	return n.isReadable(addr) || len(n.servicesAt(addr)) > 0
}

// loopback returns each address of the host's loopback that is listed, once.
func (n *Network) loopback() []route.Addr {
	var found []route.Addr
	add := func(addr route.Addr) {
		if addr.Loopback() && !slices.ContainsFunc(found, addr.Is) {
			found = append(found, addr)
		}
	}
	for _, host := range slices.Concat(n.read, n.open) {
		if addr, ok := host.Addr(); ok {
			add(addr)
		}
	}
	for _, s := range n.services {
		add(s.origin.Addr)
	}
	return found
}
