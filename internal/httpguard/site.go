package httpguard

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/hint"
)

type site struct {
	config.Site
	certificate *tls.Certificate
}

// Configure changes whom the Guard believes, and reads its certificate again.
// Where it listens, and whether with TLS, is fixed by Listen. After an error nothing has changed.
func (g *Guard) Configure(s config.Site) error {
	if err := s.CheckListen(); err != nil {
		return err
	}
	next := &site{Site: s}
	if s.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLS.Cert, s.TLS.Key)
		if err != nil {
			return hint.With(fmt.Errorf("cannot use the TLS certificate: %w", err), "name a PEM certificate chain, and its key")
		}
		next.certificate = &certificate
	}
	g.site.Store(next)
	return nil
}

// Client returns the address that a request came from: its peer's, or the last that named proxies vouch for.
func (g *Guard) Client(r *http.Request) netip.Addr {
	s, client := g.site.Load(), peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")) {
		before, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !s.isProxy(client) {
			break
		}
		client = before.Unmap()
	}
	return client
}

func peer(r *http.Request) netip.Addr {
	addr, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is nobody's proxy, and not loopback.
	return addr.Addr().Unmap().WithZone("")
}

func (s *site) isProxy(addr netip.Addr) bool {
	return slices.ContainsFunc(s.Proxies, func(p config.Proxy) bool { return p.Contains(addr) })
}

// admit checks who a request is from and for, and adds the headers that let a listed page read the reply.
func (s *site) admit(reply http.Header, r *http.Request) (preflight bool, err error) {
	from, host, secure := peer(r), r.Host, r.TLS != nil
	switch {
	case s.isProxy(from):
		host, secure = forwarded(r, "X-Forwarded-Host", host), secure || forwarded(r, "X-Forwarded-Proto", "") == "https"
	case !secure && !from.IsLoopback() && r.URL.Path != healthPath && r.URL.Path != readyPath:
		return false, Refuse(http.StatusForbidden, "plain HTTP is served only to this machine and to the named proxies")
	}
	if !s.answersTo(host, r) {
		return false, hint.With(Refuse(http.StatusForbidden, "the Host header is not one of this server's names"), "add the name to hosts in porta.toml")
	}
	origins := r.Header["Origin"]
	if origins == nil {
		return false, nil
	}
	origin, own := strings.Join(origins, ","), "http://"+host
	if secure {
		own = "https://" + host
	}
	if strings.EqualFold(origin, own) {
		return false, nil
	}
	if !slices.ContainsFunc(s.Origins, func(u config.URL) bool { return strings.EqualFold(origin, u.Scheme+"://"+u.Host) }) {
		return false, hint.With(Refuse(http.StatusForbidden, "pages of this Origin may not call this server"), "add it to origins in porta.toml")
	}
	reply.Set("Access-Control-Allow-Origin", origin)
	reply.Set("Access-Control-Expose-Headers", "*")
	if r.Method != http.MethodOptions {
		return false, nil
	}
	reply.Set("Access-Control-Allow-Methods", "*")
	reply.Set("Access-Control-Allow-Headers", "Authorization, *")
	reply.Set("Access-Control-Max-Age", "600")
	return true, nil
}

// forwarded returns what the nearest proxy wrote in a header, or else otherwise.
func forwarded(r *http.Request, name, otherwise string) string {
	values := r.Header[name]
	if values == nil {
		return otherwise
	}
	last := values[len(values)-1]
	return strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])
}

// answersTo keeps out a page whose own name has been pointed at this server.
func (s *site) answersTo(host string, r *http.Request) bool {
	name := (&url.URL{Host: host}).Hostname()
	if strings.EqualFold(name, "localhost") || slices.ContainsFunc(s.Hosts, func(h string) bool { return strings.EqualFold(h, name) }) {
		return true
	}
	ip, err := netip.ParseAddr(name)
	if err != nil || ip.IsLoopback() {
		return err == nil
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip == local.AddrPort().Addr().Unmap()
}
