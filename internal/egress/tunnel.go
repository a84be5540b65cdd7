package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"porta/internal/route"
)

// mirror serves a connection to a loopback address that stands for the host's.
func (p *Proxy) mirror(c *client, addr route.Addr) {
	if !p.isOpen(addr) {
		p.intercept(c, addr)
		return
	}
	defer c.Close()
	switch server, err := p.dial(p.ctx, addr); {
	case err == nil:
		p.splice(c.Conn, server)
	case errors.As(err, new(*Refusal)):
		status, message := p.explain(err, "a connection to "+addr.String(), addr)
		writeStatus(c, status, message)
	}
}

// connect serves a CONNECT request.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, previous *client) {
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	c := &client{Conn: withUnread(previous.Conn, buffered.Reader), release: previous.release}
	addr, server, err := p.tunnelTo(r.Host)
	if err != nil {
		p.refuseTunnel(c, r.Host, addr, err)
		return
	}
	fmt.Fprint(c, established)
	if server == nil {
		p.intercept(c, addr)
		return
	}
	defer c.Close()
	p.splice(c.Conn, server)
}

// refuseTunnel says why, and closes c. Of a failed CONNECT, curl, git and Node show only
// the number, so for an unlisted HTTPS host the answer goes to the first request inside.
func (p *Proxy) refuseTunnel(c *client, target string, addr route.Addr, why error) {
	defer c.Close()
	status, message := p.explain(why, "a connection to "+target, addr)
	if addr.Port != httpsPort || p.isListed(addr) {
		writeStatus(c, status, message)
		return
	}
	fmt.Fprint(c, established)
	if p.greet(c, addr) != nil {
		return
	}
	if _, err := c.Read(make([]byte, 1)); err == nil {
		writeStatus(c, status, message)
		_, _ = io.Copy(io.Discard, c) // or the rest of the request would reset the connection
	}
}

// tunnelTo checks the target of a CONNECT, and connects to it if it is open.
func (p *Proxy) tunnelTo(target string) (addr route.Addr, server net.Conn, err error) {
	switch addr, err = route.ParseAddr(target, httpsPort); {
	case err != nil:
		return route.Addr{}, nil, refuse("%v", err)
	case p.isOpen(addr):
		server, err = p.dialOpen(p.ctx, addr)
	case !p.isListed(addr):
		err = unlistedHost(addr)
	}
	return addr, server, err
}

// intercept has the HTTP server speak for addr.
func (p *Proxy) intercept(c *client, addr route.Addr) {
	if p.greet(c, addr) != nil || c.SetDeadline(time.Time{}) != nil {
		c.Close()
		return
	}
	p.enqueue(c)
}

// greet poses as addr, through TLS if the client begins with it. It leaves c with a deadline.
func (p *Proxy) greet(c *client, addr route.Addr) error {
	const tlsHandshake = 0x16
	if err := c.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	first := bufio.NewReaderSize(c.Conn, 16)
	start, err := first.Peek(1)
	if err != nil {
		return err
	}
	c.Conn, c.target = withUnread(c.Conn, first), &origin{addr, start[0] == tlsHandshake}
	if !c.target.secure {
		return nil
	}
	secured := tls.Server(c.Conn, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		// Hybrid key exchange guards nothing on loopback, and costs every connection.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256},
		GetCertificate:   func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return p.certificate(addr, hello) },
	})
	c.Conn = secured
	return secured.Handshake()
}

func (p *Proxy) certificate(addr route.Addr, hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if hello.ServerName == "" { // as it is for an address
		if ip, ok := addr.IP(); ok {
			return p.authority.leaf(ip.String())
		}
		return p.authority.leaf(addr.Name)
	}
	named, err := route.ParseAddr(hello.ServerName, addr.Port)
	if err != nil || !named.Is(addr) {
		_, message := p.explain(refuse("its TLS greeting names %q", hello.ServerName), "a connection to "+addr.String(), addr)
		return nil, errors.New(message)
	}
	return p.authority.leaf(named.Name)
}

// splice copies both ways until both have ended or one has broken, and closes server.
func (p *Proxy) splice(inside, server net.Conn) {
	defer server.Close()
	defer context.AfterFunc(p.ctx, func() { server.Close() })()
	pump := func(dst, src net.Conn) {
		if _, err := io.Copy(dst, src); err != nil || closeWrite(dst) != nil {
			dst.Close()
			src.Close()
		}
	}
	var up sync.WaitGroup
	up.Go(func() { pump(server, inside) })
	pump(inside, server)
	up.Wait()
}
