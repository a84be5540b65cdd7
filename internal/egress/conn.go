package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	httpsPort   = 443
	established = "HTTP/1.1 200 Connection established\r\n\r\n"
)

// A client is a connection from inside the run.
type client struct {
	net.Conn
	// target is whom the client believes it speaks to; nil while that is the proxy.
	target  *origin
	release func()
}

type clientKey struct{}

func (c *client) Close() error {
	c.release()
	return c.Conn.Close()
}

// CloseWrite lets a refusal arrive although the client is still sending.
func (c *client) CloseWrite() error { return closeWrite(c.Conn) }

func (p *Proxy) accept(listener net.Listener, serve func(*client)) {
	for p.ctx.Err() == nil {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, for now
			time.Sleep(10 * time.Millisecond)
		case !p.connections.TryAcquire(1):
			writeStatus(conn, http.StatusServiceUnavailable, fmt.Sprintf("porta serves at most %d connections at once", maxConnections))
			conn.Close()
		default:
			stop := context.AfterFunc(p.ctx, func() { conn.Close() })
			go serve(&client{Conn: conn, release: sync.OnceFunc(func() {
				stop()
				p.connections.Release(1)
			})})
		}
	}
}

// writeStatus puts the message in the status line too, which is all that some clients show.
func writeStatus(conn net.Conn, status int, message string) {
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n",
		status, message, len(message)+1)
}

// A queue is the listener from which the HTTP server takes its clients.
type queue struct{ *Proxy }

func (q queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.accepted:
		return conn, nil
	case <-q.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (queue) Close() error   { return nil }
func (queue) Addr() net.Addr { return &net.TCPAddr{} }

func (p *Proxy) enqueue(c *client) {
	p.started.Do(func() { go p.server.Serve(queue{p}) }) //nolint:errcheck // It ends only with Close.
	select {
	case p.accepted <- c:
	case <-p.ctx.Done():
		c.Close()
	}
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// withUnread returns conn with the bytes that r has read ahead put back.
func withUnread(conn net.Conn, r *bufio.Reader) net.Conn {
	if r.Buffered() == 0 {
		return conn // still a TCP connection, which the kernel can splice
	}
	unread, _ := r.Peek(r.Buffered())
	return &rewound{conn, unread}
}

type rewound struct {
	net.Conn
	unread []byte
}

func (c *rewound) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *rewound) CloseWrite() error { return closeWrite(c.Conn) }
