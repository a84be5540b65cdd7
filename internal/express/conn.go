package express

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxBody is the longest body that the lane takes, and reads past if its handler does not.
	maxBody = 256 << 10
	// watchAfter is how long a request may last before the lane looks whether its client has left.
	watchAfter = 50 * time.Millisecond
)

// conn is one connection, for as long as its requests are the lane's.
type conn struct {
	*net.TCPConn
	lane   *Lane
	peer   string
	reader *bufio.Reader

	head   bytes.Reader
	parser *bufio.Reader // Of head.
	body   body
	reply  reply

	watcher *time.Timer
	watched chan struct{}
	leave   context.CancelFunc // Ends the context of every request.

	mu   sync.Mutex
	busy bool // So that closing the lane must not interrupt a read.
}

func (l *Lane) serve(socket net.Conn) {
	c := &conn{TCPConn: socket.(*net.TCPConn), lane: l, peer: socket.RemoteAddr().String(), watched: make(chan struct{}, 1)}
	c.reader, c.parser = bufio.NewReader(c.TCPConn), bufio.NewReaderSize(nil, 512)
	ctx := context.WithValue(l.server.BaseContext(l), http.LocalAddrContextKey, c.LocalAddr())
	ctx, c.leave = context.WithCancel(context.WithValue(ctx, http.ServerContextKey, l.server))
	defer c.leave()
	c.watcher = time.AfterFunc(time.Hour, c.watch)
	c.watcher.Stop()

	keep := context.AfterFunc(l.closed, c.wakeIfIdle)
	for patience := l.server.ReadHeaderTimeout; c.await(patience); patience = l.server.IdleTimeout {
		r := c.take()
		if r == nil {
			keep()
			l.handOver(unread{c.TCPConn, c.reader}, nil)
			return
		}
		if !c.answer(ctx, r) {
			break
		}
	}
	keep()
	c.Close()
}

// await reports whether a request begins in time, and before the lane closes.
func (c *conn) await(patience time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(patience)) // If the connection is gone, the read says so.
	c.setBusy(false)
	defer c.setBusy(true)
	if c.lane.closed.Err() != nil {
		return false
	}
	_, err := c.reader.Peek(1)
	return err == nil
}

func (c *conn) setBusy(busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = busy
}

func (c *conn) wakeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.busy {
		_ = c.SetReadDeadline(longAgo)
	}
}

// take returns the next request if its whole head has come and is plain. Otherwise it consumes nothing.
func (c *conn) take() *http.Request {
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	size := bytes.Index(buffered, []byte("\r\n\r\n")) + 4
	if size < 4 || !slices.ContainsFunc(c.lane.starts, func(start string) bool { return string(buffered[:min(size, len(start))]) == start }) {
		return nil
	}
	c.head.Reset(buffered[:size])
	c.parser.Reset(&c.head)
	r, err := http.ReadRequest(c.parser)
	if err != nil || c.head.Len()+c.parser.Buffered() > 0 || !plain(r) {
		return nil
	}
	_, _ = c.reader.Discard(size)
	if int(r.ContentLength) > c.reader.Buffered() {
		_ = c.SetReadDeadline(time.Now().Add(c.lane.server.ReadTimeout))
	}
	c.body = body{conn: c, left: int(r.ContentLength)}
	r.Body, r.RemoteAddr = &c.body, c.peer
	return r
}

// plain also makes the checks that the server adds to its parser's.
func plain(r *http.Request) bool {
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) || name == "Expect" || name == "Upgrade" {
			return false
		}
	}
	return r.ContentLength > 0 && r.ContentLength <= maxBody && !r.Close && r.Host != "" && httpguts.ValidHostHeader(r.Host)
}

// answer reports whether the connection can carry another request.
func (c *conn) answer(ctx context.Context, r *http.Request) (reusable bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		if fault := recover(); fault != nil && fault != http.ErrAbortHandler { //nolint:errorlint // As net/http compares it.
			c.lane.server.ErrorLog.Printf("http: panic serving %s: %v\n%s", c.peer, fault, debug.Stack())
		}
	}()
	c.reply.reset(c.TCPConn)
	c.lane.server.Handler.ServeHTTP(&c.reply, r.WithContext(ctx))
	err := c.reply.finish()
	if c.body.left > 0 {
		_, unread := c.reader.Discard(c.body.left)
		return cmp.Or(err, unread) == nil
	}
	if !c.watcher.Stop() {
		c.stopWatching()
	}
	return err == nil
}

// watch ends the request's context if its client leaves.
func (c *conn) watch() {
	if _, err := c.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.leave()
	}
	c.watched <- struct{}{}
}

func (c *conn) stopWatching() {
	_ = c.SetReadDeadline(longAgo)
	<-c.watched
}

// body is a request's. Once it has been read, the connection is free to be watched.
type body struct {
	conn *conn
	left int
}

func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.conn.reader.Read(p[:min(len(p), b.left)])
	if b.left -= n; b.left == 0 {
		b.conn.watcher.Reset(watchAfter)
	} else if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (*body) Close() error { return nil }
