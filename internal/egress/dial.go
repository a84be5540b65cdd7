package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"golang.org/x/net/proxy"

	"porta/internal/offlimits"
	"porta/internal/route"
)

const connectTimeout = 30 * time.Second

// checkResolved refuses an address that a listed name must not lead to.
func (n *Network) checkResolved(name route.Addr, ip netip.Addr, scope scope) error {
	resolved := route.Addr{Name: ip.Unmap().String(), Port: name.Port}
	mayBePrivate := slices.ContainsFunc(n.servicesAt(name), func(s *service) bool { return s.Private })
	if scope == public || scope == private && mayBePrivate || n.isListed(resolved) {
		return nil
	}
	return refuse("%s resolves to %s, which is not a public address", name.Name, resolved.Name).allowedByHost(resolved)
}

// dial connects to addr. A name is resolved once, and each address is checked
// as its socket is about to connect, so a second answer cannot be slipped in.
func (n *Network) dial(ctx context.Context, addr route.Addr) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
	if _, spelledOut := addr.IP(); !spelledOut {
		dialer.Control = checking(func(ip netip.Addr, scope scope) error { return n.checkResolved(addr, ip, scope) })
	}
	if offlimits.Marked(addr) {
		return nil, offLimits(addr)
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	// Only now is it known where an address such as 0.0.0.0 leads, and a server that has answered has made its mark.
	if peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort(); offlimits.Marked(offlimits.Port(peer.Port())) && (peer.Addr().IsLoopback() || isOwn(peer.Addr())) {
		conn.Close()
		return nil, offLimits(addr)
	}
	return conn, nil
}

func offLimits(addr route.Addr) *Refusal {
	return refuse("%s is where porta serve takes approvals, and no run may reach that", addr)
}

// upstreamFor returns the owner's proxy for a request, or nil. Only a name can be checked for it: the proxy resolves that itself.
func (n *Network) upstreamFor(r *http.Request) (*url.URL, error) {
	upstream, err := n.upstream(r)
	if err != nil || upstream == nil {
		return nil, err
	}
	if addr, err := route.AddrOf(r.URL); err == nil && offlimits.Marked(addr) {
		return nil, offLimits(addr)
	}
	return upstream, nil
}

// PublicDialer connects only to public addresses of other machines, however they are spelled or resolved.
func PublicDialer() *net.Dialer {
	return &net.Dialer{Timeout: connectTimeout, Control: checking(func(ip netip.Addr, scope scope) error {
		if scope != public {
			return fmt.Errorf("%s is not a public address", ip)
		}
		return nil
	})}
}

// checking returns a dialer's Control, which asks check about the very address that a socket is about to connect to.
func checking(check func(netip.Addr, scope) error) func(string, string, syscall.RawConn) error {
	return func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		scope := scopeOf(resolved.Addr())
		if scope == public && isOwn(resolved.Addr()) {
			scope = local
		}
		return check(resolved.Addr(), scope)
	}
}

// isOwn reports whether ip belongs to this machine, or might.
func isOwn(ip netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// viaUpstream marks the context of a request that goes through the owner's
// proxy. That proxy's own address is not checked, and it resolves names itself.
type viaUpstream struct{}

// A transport sends requests over HTTP/1.1, where a slow reader's backlog
// stays in the kernel and not in porta's memory.
type transport struct {
	*http.Transport
}

func (n *Network) newTransport() transport {
	return transport{&http.Transport{
		Proxy: n.upstreamFor,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if ctx.Value(viaUpstream{}) != nil {
				return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
			}
			addr, err := route.ParseAddr(address, 0)
			if err != nil {
				return nil, err
			}
			return n.dial(ctx, addr)
		},
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		MaxIdleConns:           maxInFlight,
		MaxIdleConnsPerHost:    maxInFlight,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}}
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if upstream, err := t.Proxy(r); err == nil && upstream != nil {
		r = r.WithContext(context.WithValue(r.Context(), viaUpstream{}, true))
	}
	return t.Transport.RoundTrip(r)
}

// dialOpen connects to an open destination, through the owner's proxy if there is one.
func (n *Network) dialOpen(ctx context.Context, addr route.Addr) (net.Conn, error) {
	upstream, err := n.upstreamFor(&http.Request{URL: origin{addr, true}.url()})
	if err != nil {
		return nil, err
	}
	if upstream == nil {
		return n.dial(ctx, addr)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if upstream.Scheme == "http" || upstream.Scheme == "https" {
		return connectThrough(ctx, upstream, addr)
	}
	socks, err := proxy.FromURL(upstream, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", addr.String())
}

// connectThrough asks an HTTP proxy for a tunnel to addr.
func connectThrough(ctx context.Context, upstream *url.URL, addr route.Addr) (net.Conn, error) {
	via, err := originOf(upstream)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", via.String())
	if err != nil {
		return nil, err
	}
	if via.secure {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Name})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr.String()}, Host: addr.String(), Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		connect.Header.Set("Proxy-Authorization", basic(user.Username(), password))
	}
	replies := bufio.NewReader(conn)
	var reply *http.Response
	if err = connect.Write(conn); err == nil {
		reply, err = http.ReadResponse(replies, connect) //nolint:bodyclose // Its body is the tunnel.
	}
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("the upstream proxy answered %d", reply.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return withUnread(conn, replies), nil
}
