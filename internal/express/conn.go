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
	socket *Socket
	reader *bufio.Reader

	last  *http.Request
	like  Likeness // Of last.
	body  body
	reply reply

	watcher *time.Timer
	watched chan struct{}      // Told when a watch has begun, and when it has ended.
	leave   context.CancelFunc // Ends the context of every request.

	mu   sync.Mutex
	busy bool // So that closing the lane must not interrupt a read.
}

func (l *Lane) serve(socket net.Conn) {
	c := &conn{TCPConn: socket.(*net.TCPConn), lane: l, peer: socket.RemoteAddr().String(), watched: make(chan struct{}, 2)}
	c.socket = NewSocket(c.TCPConn)
	c.reader = bufio.NewReader(c.socket)
	ctx := context.WithValue(l.server.BaseContext(l), http.LocalAddrContextKey, c.LocalAddr())
	ctx, c.leave = context.WithCancel(context.WithValue(ctx, http.ServerContextKey, l.server))
	defer c.leave()
	c.watcher = time.AfterFunc(time.Hour, c.watch)
	c.watcher.Stop()

	defer context.AfterFunc(l.cutOff, func() { c.Close() })()
	keep := context.AfterFunc(l.closed, c.wakeIfIdle)
	for patience := l.server.ReadHeaderTimeout; c.await(patience); patience = l.server.IdleTimeout {
		r := c.take()
		if r == nil {
			keep()
			buffered, _ := c.reader.Peek(c.reader.Buffered())
			l.handOver(unread{c.TCPConn, io.MultiReader(bytes.NewReader(buffered), c.TCPConn)}, nil)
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
	if c.last == nil {
		_, err := c.reader.Peek(1)
		return err == nil
	}
	// As to the server, a connection is idle until four bytes have come, and old clients may end a body with a line break.
	next, err := c.reader.Peek(4)
	_, _ = c.reader.Discard(len(next) - len(bytes.TrimLeft(next, "\r\n")))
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
	head := PeekHead(c.reader)
	length := c.like.Length(head)
	if length == 0 {
		if c.last = c.parse(head); c.last == nil {
			return nil
		}
		c.like, length = Like(head), int(min(c.last.ContentLength, maxBody+1))
	}
	if length > maxBody {
		return nil
	}
	_, _ = c.reader.Discard(len(head))
	if length > c.reader.Buffered() {
		_ = c.SetReadDeadline(time.Now().Add(c.lane.server.ReadTimeout))
	}
	c.body = body{Body{c.reader, length}, c.watcher}
	c.last.Body, c.last.ContentLength, c.last.RemoteAddr = &c.body, int64(length), c.peer
	return c.last
}

func (c *conn) parse(head []byte) *http.Request {
	if !slices.ContainsFunc(c.lane.starts, func(start []byte) bool { return bytes.HasPrefix(head, start) }) {
		return nil
	}
	parser := bufio.NewReaderSize(bytes.NewReader(head), len(head))
	r, err := http.ReadRequest(parser)
	if err != nil || parser.Buffered() > 0 || !plain(r) {
		return nil
	}
	r.Header.Del("Content-Length")
	return r
}

// plain also makes the checks that the server adds to its parser's.
func plain(r *http.Request) bool {
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) || name == "Expect" || name == "Upgrade" {
			return false
		}
	}
	return r.ContentLength > 0 && !r.Close && r.Host != "" && httpguts.ValidHostHeader(r.Host)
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
	c.reply.reset(c)
	c.lane.server.Handler.ServeHTTP(&c.reply, r.WithContext(ctx))
	err := cmp.Or(c.reply.finish(), c.SetWriteDeadline(time.Time{}))
	if c.body.Left > 0 {
		_, unread := c.reader.Discard(c.body.Left)
		return cmp.Or(err, unread) == nil
	}
	if !c.watcher.Stop() {
		c.stopWatching()
	}
	return err == nil
}

// watch ends the request's context if its client leaves.
func (c *conn) watch() {
	_ = c.SetReadDeadline(time.Time{}) // That was for the request to come, not for its answer.
	c.watched <- struct{}{}
	if _, err := c.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.leave()
	}
	c.watched <- struct{}{}
}

func (c *conn) stopWatching() {
	<-c.watched
	_ = c.SetReadDeadline(longAgo)
	<-c.watched
}

// body is a request's. Once it has been read, the connection is free to be watched.
type body struct {
	Body
	watcher *time.Timer
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Body.Read(p)
	if n > 0 && b.Left == 0 {
		b.watcher.Reset(watchAfter)
	}
	return n, err
}
