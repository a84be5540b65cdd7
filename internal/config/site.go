package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"porta/internal/hint"
)

// Site says where one of porta's HTTP servers listens, and whom it believes.
type Site struct {
	Listen  string   `toml:"listen"`  // The address and port. Beyond loopback it needs tls or proxies.
	Hosts   []string `toml:"hosts"`   // The names that clients use for it, besides localhost and its own address.
	Origins []URL    `toml:"origins"` // The web pages of other sites that may call it.
	Proxies []Proxy  `toml:"proxies"` // The peers whose forwarded headers count.
	TLS     TLS      `toml:"tls"`     // Serve HTTPS.
}

// TLS names a certificate chain and its key, as PEM files.
type TLS struct {
	Cert string `toml:"cert"` // The certificate's file.
	Key  string `toml:"key"`  // Its key's file.
}

// Proxy is the address of a reverse proxy, or a range of them.
type Proxy struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Proxy) UnmarshalText(text []byte) error {
	if addr, err := netip.ParseAddr(string(text)); err == nil {
		p.Prefix = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return nil
	}
	if err := p.Prefix.UnmarshalText(text); err != nil || p.Bits() <= 0 {
		return fmt.Errorf(`%q is not a proxy's address or range, such as "10.0.0.5" or "10.0.0.0/24"`, text)
	}
	return nil
}

// CheckListen fails unless Listen is an address at which tokens do not cross a network in the clear.
func (s Site) CheckListen() error {
	host, port, err := net.SplitHostPort(s.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return hint.With(fmt.Errorf("%q is not an address and a port", s.Listen), `write it as "127.0.0.1:8420"`)
	}
	if onThisMachine(host) || s.TLS.Cert != "" || len(s.Proxies) > 0 {
		return nil
	}
	return hint.With(fmt.Errorf("%s is not loopback, and tokens would reach it in the clear", s.Listen),
		`add tls = { cert = "…", key = "…" }, or name the proxy that ends TLS: proxies = ["10.0.0.5"]`)
}

func (c *Config) checkSite(s *Site, table string) error {
	if (s.TLS.Cert == "") != (s.TLS.Key == "") {
		return c.fault(errors.New("TLS needs a certificate and its key"), `write tls = { cert = "…", key = "…" }`, table, "tls")
	}
	if s.TLS.Cert != "" {
		s.TLS = TLS{c.Place.resolve(s.TLS.Cert), c.Place.resolve(s.TLS.Key)}
	}
	if err := s.CheckListen(); err != nil {
		return c.fault(err, "", table, "listen")
	}
	for i, host := range s.Hosts {
		if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":/*@ ")) {
			return c.fault(fmt.Errorf("%q is not a host's name", host), `write each name whole and alone, as "porta.example.com"`, table, "hosts", i)
		}
	}
	for i, origin := range s.Origins {
		if strings.Trim(origin.Path, "/") != "" || strings.Contains(origin.Host, "*") {
			return c.fault(errors.New("an origin is one scheme and host"), `write it as "https://app.example.com"`, table, "origins", i)
		}
	}
	return nil
}

func (s Site) grant(g *grants, topic string) {
	g.add(topic, "listens at %s", s.Listen)
	g.addIf(s.TLS.Cert != "", topic, "with the certificate %s and the key %s", s.TLS.Cert, s.TLS.Key)
	addEach(g, topic, "answers to the name %s", s.Hosts)
	for _, origin := range s.Origins {
		g.add(topic, "may be called by the pages of %s", origin.String())
	}
	addEach(g, topic, "believes the forwarded headers of %s", s.Proxies)
}
