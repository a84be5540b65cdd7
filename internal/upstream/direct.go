package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"porta/internal/express"
)

// direct is a carrier for plain HTTP with no proxy, as to a server beside porta. A
// request is written and its reply read on the caller's goroutine: http.Transport
// passes each through two more, which costs as much as all of deciding a call.
type direct struct {
	address, target string
	host            string

	mu   sync.Mutex
	idle []*directConn // The latest last.
}

type directConn struct {
	net.Conn
	socket *express.Socket
	room   io.LimitedReader // Bounds a reply's headers.
	reader *bufio.Reader
	head   []byte
	since  time.Time
	last   http.Response
	like   express.Likeness // Of last.
}

func newDirect(u *url.URL) *direct {
	return &direct{address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), target: u.RequestURI(), host: u.Host}
}

func (d *direct) dial(ctx context.Context) (*directConn, error) {
	conn, err := (&net.Dialer{Timeout: urlPatience}).DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	c := &directConn{Conn: conn, socket: express.NewSocket(conn.(*net.TCPConn)), head: make([]byte, 0, express.Room)}
	c.room.R = c.socket
	c.reader = bufio.NewReader(&c.room)
	return c, nil
}

func (d *direct) pop() (c *directConn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.idle); n > 0 {
		c, d.idle = d.idle[n-1], d.idle[:n-1]
	}
	return c
}

func (d *direct) keep(c *directConn) {
	c.since = time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle = append(d.idle, c); len(d.idle) > maxIdle || c.since.Sub(d.idle[0].since) > idleTimeout {
		d.idle[0].Close()
		d.idle = d.idle[1:]
	}
}

func (d *direct) closeIdle() {
	for c := d.pop(); c != nil; c = d.pop() {
		c.Close()
	}
}

func (d *direct) carry(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	for c := d.pop(); c != nil; c = d.pop() {
		if time.Since(c.since) >= idleTimeout {
			c.Close()
		} else if response, err := d.carryOn(ctx, c, method, header, body); !errors.Is(err, express.ErrNotIdle) {
			return response, err
		}
	}
	c, err := d.dial(ctx)
	if err != nil {
		return nil, unsent{err}
	}
	return d.carryOn(ctx, c, method, header, body)
}

func (d *direct) carryOn(ctx context.Context, c *directConn, method string, header http.Header, body []byte) (_ *http.Response, err error) {
	c.head, err = d.appendHead(c.head[:0], method, header, len(body))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		d.keep(c)
		return nil, unsent{err}
	}
	release := context.AfterFunc(ctx, func() { c.Close() })
	response, err := c.exchange(body)
	if err != nil {
		release()
		c.Close()
		return nil, err
	}
	response.Body = &directBody{body: response.Body, from: d, conn: c, release: release, last: response.Close, ended: response.Body == http.NoBody}
	return response, nil
}

func (d *direct) appendHead(head []byte, method string, header http.Header, length int) ([]byte, error) {
	head = append(append(append(head, method...), ' '), d.target...)
	head = append(append(head, " HTTP/1.1\r\nHost: "...), d.host...)
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(length), 10)
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) { // A server chooses some of them.
			return head, errors.New("a header of the request is malformed")
		}
		head = append(append(append(append(head, "\r\n"...), name...), ": "...), values[0]...)
	}
	return append(head, "\r\n\r\n"...), nil
}

func (c *directConn) exchange(body []byte) (*http.Response, error) {
	if err := c.socket.Ask(c.head, body); errors.Is(err, express.ErrNotIdle) {
		return nil, unsent{err}
	} else if err != nil {
		return nil, err
	}
	c.room.N = maxHeaderBytes
	defer func() { c.room.N = math.MaxInt64 }()
	if _, err := c.reader.Peek(1); err != nil {
		return nil, err
	}
	head := express.PeekHead(c.reader)
	if length := c.like.Length(head); length > 0 {
		_, _ = c.reader.Discard(len(head))
		response := c.last
		response.ContentLength, response.Body = int64(length), &express.Body{From: c.reader, Left: length}
		return &response, nil
	}
	for like := express.Like(head); ; like = (express.Likeness{}) {
		response, err := http.ReadResponse(c.reader, nil)
		if err == nil && response.ContentLength > 0 && response.StatusCode == http.StatusOK {
			c.last, c.like = *response, like
		}
		if err != nil || response.StatusCode >= http.StatusOK {
			return response, err
		}
	}
}

// directBody gives its connection back if it was read to the end. Close may interrupt Read.
type directBody struct {
	body    io.Reader
	from    *direct
	conn    *directConn
	release func() bool
	last    bool

	mu            sync.Mutex
	ended, closed bool
}

func (b *directBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == io.EOF {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.ended = true
	}
	return n, err
}

func (b *directBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	if b.closed = true; b.release() && b.ended && !b.last && b.conn.reader.Buffered() == 0 {
		b.from.keep(b.conn)
		return nil
	}
	return b.conn.Close()
}
