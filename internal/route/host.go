// Package route names destinations on the network and matches them against
// the patterns of porta.toml. It is the one place where hosts and paths are
// normalised, and it does no I/O.
package route

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"porta/internal/hint"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// An Addr is one destination in normal form: a lower-case name without its
// final dot, or an IP address as netip prints it, and a port.
type Addr struct {
	Name string
	Port uint16
}

// ParseAddr reads "host" or "host:port".
func ParseAddr(text string, defaultPort uint16) (Addr, error) {
	name, port := text, defaultPort
	if host, digits, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || n == 0 {
			return Addr{}, fmt.Errorf("%q has no port between 1 and 65535", text)
		}
		name, port = host, uint16(n)
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		name = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(name); err == nil && ip.Zone() == "" {
		return Addr{ip.Unmap().String(), port}, nil
	}
	if name = strings.TrimSuffix(name, "."); !isDomain(name) {
		return Addr{}, fmt.Errorf("%q is not a host name or an IP address", text)
	}
	return Addr{strings.ToLower(name), port}, nil
}

// AddrOf returns the destination of an http or https URL.
func AddrOf(u *url.URL) (Addr, error) {
	switch u.Scheme {
	case "http":
		return ParseAddr(u.Host, httpPort)
	case "https":
		return ParseAddr(u.Host, httpsPort)
	}
	return Addr{}, fmt.Errorf("%q is not an http or https URL", u.Redacted())
}

// isDomain refuses a last label that starts with a digit, because some
// resolvers read 2130706433 and 0x7f.1 as addresses.
func isDomain(name string) bool {
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.ContainsFunc(label, isOutsideLabel) {
			return false
		}
	}
	return len(name) <= 253 && (label[0] < '0' || label[0] > '9')
}

func isOutsideLabel(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' }

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// String returns "host:port".
func (a Addr) String() string { return net.JoinHostPort(a.Name, strconv.Itoa(int(a.Port))) }

// IP returns the address that a spells out. "localhost" spells out 127.0.0.1.
func (a Addr) IP() (netip.Addr, bool) {
	if a.Name == "localhost" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ip, err := netip.ParseAddr(a.Name)
	return ip, err == nil
}

// Loopback reports whether a spells out an address of this machine's loopback.
func (a Addr) Loopback() bool {
	ip, ok := a.IP()
	return ok && ip.IsLoopback()
}

// Is reports whether a and b are the same destination.
func (a Addr) Is(b Addr) bool {
	if ip, ok := a.IP(); ok {
		other, _ := b.IP()
		return ip == other && a.Port == b.Port
	}
	return a == b
}

// Host returns the shortest pattern that matches a.
func (a Addr) Host() Host {
	if (a.Port == httpPort || a.Port == httpsPort) && !a.Loopback() {
		a.Port = 0
	}
	return Host{addr: a}
}

// A Host is a pattern for destinations, such as docs.example.com,
// *.mirror.example.com, 127.0.0.1:5432 or [::1]:80. Without a port it matches
// ports 80 and 443. A wildcard matches every name below a domain, at any
// depth, but not the domain itself. The zero Host matches nothing.
type Host struct {
	addr  Addr // port 0 if none was given
	below bool
}

// ParseHost reads a pattern.
func ParseHost(text string) (Host, error) {
	const forms = "write a host as docs.example.com, *.example.com, 10.0.0.5:5432 or [::1]:8080, in ASCII"
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		return Host{}, hint.With(fmt.Errorf("%q is a URL, not a host", u.Redacted()), "write %q", u.Host)
	}
	rest, below := strings.CutPrefix(text, "*.")
	addr, err := ParseAddr(rest, 0)
	if err != nil {
		return Host{}, hint.With(err, forms)
	}
	if _, isIP := addr.IP(); below && isIP {
		return Host{}, hint.With(fmt.Errorf("%q puts a wildcard before an address", text), forms)
	}
	if addr.Loopback() && addr.Port == 0 {
		addr.Port = 5432
		return Host{}, hint.With(fmt.Errorf("%q is this machine and names no port", text),
			"name the one port that is needed, as in %q", addr)
	}
	return Host{addr, below}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Host) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHost(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (h Host) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// String returns the pattern in normal form.
func (h Host) String() string {
	text := strings.TrimSuffix(h.addr.String(), ":0")
	if h.below {
		return "*." + text
	}
	return text
}

// Match reports whether the pattern covers a.
func (h Host) Match(a Addr) bool {
	want := h.addr
	if a.Port == httpPort || a.Port == httpsPort {
		want.Port = cmp.Or(want.Port, a.Port)
	}
	if h.below {
		return a.Port == want.Port && strings.HasSuffix(a.Name, "."+want.Name)
	}
	return want.Is(a)
}

// Addr returns the destination, if the pattern matches exactly one.
func (h Host) Addr() (Addr, bool) { return h.addr, !h.below && h.addr.Port != 0 }
